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
    "ms msec": Unit("h", 1 / 3.6e6),
    "s sec secs second seconds": Unit("h", 1 / 3600),
    "min mins mn minute minutes": Unit("h", 1 / 60),
    "h hr hrs hour hours": Unit("h"),
    "d day days": Unit("h", 24),
    "a amp amps ampere amperes": Unit("a"),
    "ma": Unit("a", 1e-3),
    "a/cm2": Unit("a_cm2"),
    "ma/cm2": Unit("a_cm2", 1e-3),
    "v volt volts": Unit("v"),
    "mv": Unit("v", 1e-3),
    "ohm ohms ω": Unit("ohm"),
    "mohm mohms mω": Unit("ohm", 1e-3),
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


def spelling(text: str) -> str:
    """The key of `UNITS` that this text stands for, or "". Exports garble the signs in °C and cm²."""
    key = re.sub(r"[\s_()\[\]{}]", "", text.lower())
    key = re.sub(r"^(m?a)[/.·*]?cm(\^?-?|\?+|[^ -~]+)2?$", r"\1/cm2", key)
    key = re.sub(r"^(m?)(ohms?|ω)[.·*-]?cm\^?[2²]$", r"\1ohmcm2", key)
    key = re.sub(r"^(\?|[^ -~])+(?=[cfk]$)", "", key)
    return key if key in UNITS else ""


def split_header(header: str) -> tuple[str, str]:
    """The name and the unit as written: "U (mV)", "U [mV]", "U/mV", "U in mV" and "U_mV" give U and mV."""
    for mark in re.finditer(r" in |[ _/,(\[{]", header):
        name, unit = header[: mark.start()], header[mark.end() :]
        if len(re.findall(r"[(\[{]", name)) == len(re.findall(r"[)\]}]", name)) and spelling(unit):
            return name.strip(), re.sub(r"[()\[\]{}]", "", unit).strip()
    bracketed = re.fullmatch(r"(.*?) ?[(\[]([^()\[\]]*)[)\]]", header)
    return (bracketed[1], bracketed[2]) if bracketed else (header, "")
