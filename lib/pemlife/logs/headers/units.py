"""Units as people write them in headers, and their conversion to ours."""

import re
from typing import NamedTuple

ATMOSPHERE_KPA = 101.325


class Unit(NamedTuple):
    """Our value is `scale` × theirs + `offset`, in the unit that ends our column names as `suffix`."""

    suffix: str
    scale: float = 1.0
    offset: float = 0.0


KPA = {"pa": 1e-3, "hpa": 0.1, "kpa": 1.0, "mpa": 1e3, "mbar": 0.1, "bar": 100.0, "psi": 6.894757}
SPELLINGS = {
    "μs µs us": Unit("h", 1 / 3.6e9),
    "ms msec": Unit("h", 1 / 3.6e6),
    "s sec secs sek second seconds 秒": Unit("h", 1 / 3600),
    "min mins mn minute minutes": Unit("h", 1 / 60),
    "h hr hrs hour hours std 小时": Unit("h"),
    "kh khr khrs": Unit("h", 1000),
    "d day days": Unit("h", 24),
    "wk wks week weeks": Unit("h", 168),
    "exceldate": Unit("h", 24, -24 * 25_569),  # days since 1900, as hours since 1970
    "datenum": Unit("h", 24, -24 * 719_529),  # MATLAB's days since the year 0
    "a adc amp amps ampere amperes": Unit("a"),
    "ma": Unit("a", 1e-3),
    "μa ua": Unit("a", 1e-6),
    "a/cm2": Unit("a_cm2"),
    "ma/cm2": Unit("a_cm2", 1e-3),
    "v vdc volt volts": Unit("v"),
    "mv": Unit("v", 1e-3),
    "ohm ohms ω": Unit("ohm"),
    "mohm mohms mω": Unit("ohm", 1e-3),
    "μohm uohm μω": Unit("ohm", 1e-6),
    "ohmcm2": Unit("ohm_cm2"),
    "mohmcm2": Unit("ohm_cm2", 1e-3),
    "hz": Unit("hz"),
    "khz": Unit("hz", 1e3),
    "w": Unit("w"),
    "kw": Unit("w", 1e3),
    "c oc degc celsius": Unit("c"),
    "k kelvin": Unit("c", 1, -273.15),
    "f degf": Unit("c", 5 / 9, -160 / 9),
    "nlpm nl/min": Unit("nlpm"),
    "slpm": Unit("slpm"),
    "lpm l/min l/mn": Unit("lpm"),
    "% %rh percent": Unit("percent"),
    **{f"{name} {name}a {name}abs {name}absolute": Unit("kpa", kpa) for name, kpa in KPA.items()},
    **{f"{name}g {name}gauge": Unit("kpa", kpa, ATMOSPHERE_KPA) for name, kpa in KPA.items()},
}
UNITS = {spelling: unit for spellings, unit in SPELLINGS.items() for spelling in spellings.split()}


# A lone letter may be a label, as in "Stack A" or "Stoich_C". It is a unit only after one of these names.
LETTERS = {
    "a": r"^[ij]|(^|_)i$|curr|strom|courant|corr|load|last|电流",
    "cfk": r"(^|_)d?t(?!ot)|temp|cool|dew|ambient|kühl|温",
    "shd": r"^t(_|\d|$)|time|zeit|temps|elapsed|duration|dauer|age$|operat|hours|时间",
}
ELECTRICAL = re.compile(r"^\W*d?q\b|charge|capac|coulomb|^c[sp]$")  # whose C is coulombs, and F farads


def spelling(text: str) -> str:
    """The key of `UNITS` that this text stands for, or "". Exports garble the signs in °C and cm²."""
    key = re.sub(r" vs\b.*|[\s_()\[\]{}<>]", "", text.lower())  # "V vs. Ref." is volts
    key = re.sub(r"^(m?a)[/.·*]?cm(\^?-?|\?+|[^ -~]+)2?$", r"\1/cm2", key)
    key = re.sub(r"^(m?)(ohms?|ω)[.·*-]?cm\^?[2²](/cell)?$", r"\1ohmcm2", key)
    key = re.sub(r"^(\?|deg\.|[^ -~μµ])+(?=[cfk]$)", "", key)
    return key if key in UNITS else ""


def conversion(name: str, unit: str) -> Unit:
    """How to convert a column of this name and unit. The suffix is empty if the unit is not one of ours."""
    if unit.lower() in ("c", "f") and ELECTRICAL.search(name.replace("_", " ")):
        return Unit("")
    return UNITS.get(spelling(unit), Unit(""))


def _is_label(name: str, ending: str) -> bool:
    two_letters = re.fullmatch(r"\w_\w", ending) is not None  # "T_chiller_o_C" does not end in oC
    return two_letters or any(
        ending.lower() in list(letters) and not re.search(names, name.lower().replace(" ", "_"))
        for letters, names in LETTERS.items()
    )


def split_header(header: str) -> tuple[str, str]:
    """The name and the unit as written: "U (mV)", "U [mV]", "U/mV", "U in mV" and "U_mV" give U and mV."""
    for mark in re.finditer(r" in | ?[/,] ?|[ _(\[{]", header):
        name, unit = header[: mark.start()], header[mark.end() :]
        brackets_closed = len(re.findall(r"[(\[{]", name)) == len(re.findall(r"[)\]}]", name))
        if brackets_closed and spelling(unit) and not (mark[0] in " _" and _is_label(name, unit)):
            return name.strip(), re.sub(r" vs\b.*|[()\[\]{}<>]", "", unit).strip()
    bracketed = re.fullmatch(r"(.*?) ?[(\[]([^()\[\]]*)[)\]]", header)
    return (bracketed[1], bracketed[2]) if bracketed else (header, "")
