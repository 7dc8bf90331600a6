"""A stack's age as people write it in the name of a file, a sheet or a column: T500, 500 h, 30k cycles."""

import math
import re
from typing import Literal, NamedTuple

from pemlife.core import InputError

AgeUnit = Literal["hours", "cycles"]

NUMBER = r"(?P<number>\d{1,3}(?:,\d{3})+(?!\d)|\d+(?:[.,p]\d+)?)(?P<thousands> ?k(?![abd-gi-z]))?"
UNIT_WORDS = r"h|hrs?|hours?|std|(?-i:d)|days?|wks?|weeks?|(?:ast[ _-]?)?cyc(?:les?)?"
UNIT = rf"[ _(\[-]*(?P<unit>{UNIT_WORDS})(?![a-z]|\d++(?!h))[)\]]?"
WITH_UNIT, BARE = re.compile(NUMBER + UNIT, re.I), re.compile(NUMBER, re.I)
UNIT_FIRST = re.compile(r"(?<![a-z])(?P<unit>day|week|wk)[ _-]?" + NUMBER, re.I)
HOURS_IN = {"d": 24, "w": 168}  # by the unit's first letter
# A number with any other unit, as in 80C or 3w, or one that counts something else, as in RH50, v3 or "(2)".
OTHER_NUMBER = re.compile(
    r"\d[\d.]*(?![pk]\d|k(?![abd-z]))([a-z°%]|[ _](?=month|year))"
    r"|(?<![a-z])((rh|rev|rep|month|year)[ _-]?\d+|d\d+)|(?<=\d)([ _-]v\d+| ?\(\d\)$)",
    re.I,
)
NEW = re.compile(r"(?<![a-z])(bol|bot|fresh|initial|pristine)(?![a-z])", re.I)
WORN = re.compile(r"(?<![a-z])(mol|eol|eot)(?![a-z])", re.I)
DATE = re.compile(
    r"(?<!\d)(20\d\d[-_.]?[01]\d[-_.]?[0-3]\d|[0-3]\d[-_.][0-3]\d[-_.]20\d\d)([T_ -]\d{6})?(?!\d)"
)
DIGIT_OF_A_WORD = re.compile(r"cm\^?-?2|(?<![a-z0-9])[hon]2(?!\d)", re.I)  # cm2, H2, O2, N2
THOUSANDS_OR_DECIMAL = re.compile(r"[1-9]\d{0,2}\.\d00")


class Age(NamedTuple):
    """`value` is NaN for "EOL", which marks an age and gives none. `rest` is the label without the age."""

    value: float
    unit: AgeUnit | None = None
    rest: str = ""
    certain: bool = True  # a bare number among other words may be something else


def age_in(label: str) -> Age | None:
    """The number with a unit of age; else 0 for "BOL"; else the last number that is nothing else."""
    text = _blanked(DIGIT_OF_A_WORD, _blanked(DATE, label))

    def without(found: re.Match[str]) -> str:
        return (label[: found.start()] + label[found.end() :]).strip()

    if found := _last(WITH_UNIT, text) or _last(UNIT_FIRST, text):
        unit = found["unit"].lower()
        if "cyc" in unit:
            return Age(_value(found), "cycles", without(found))
        if sum("cyc" not in each["unit"].lower() for each in WITH_UNIT.finditer(text)) > 1:
            return Age(math.nan)  # as in 1000h_after_24h_rest
        return Age(_value(found) * HOURS_IN.get(unit[0], 1), "hours", without(found))
    text = _blanked(OTHER_NUMBER, text)
    if found := NEW.search(text):
        return Age(0.0, None, without(found))
    if (found := _last(BARE, text)) and not WORN.search(text, found.end()):  # 03_EOL is the third file
        counts_cycles = re.search(r"cycles|cycle[ _-]?\d", text, re.I)
        alone = not text[: found.start()].strip() and not text[found.end() :].lstrip()[:1].isalnum()
        return Age(_value(found), "cycles" if counts_cycles else None, without(found), alone)
    if found := WORN.search(text):
        return Age(math.nan, None, without(found))
    return None


def _blanked(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub(lambda found: "~" * len(found[0]), text)


def _last(pattern: re.Pattern[str], text: str) -> re.Match[str] | None:
    matches = list(pattern.finditer(text))
    return matches[-1] if matches else None


def _value(found: re.Match[str]) -> float:
    digits = found["number"]
    if THOUSANDS_OR_DECIMAL.fullmatch(digits):
        raise InputError(f"The age {digits} could be thousands or a decimal. Write it without the point.")
    grouped = re.fullmatch(r"\d{1,3}(,\d{3})+", digits)
    value = float(re.sub("[,pP]", "" if grouped else ".", digits))
    return 1000 * value if found["thousands"] else value


def age_text(age: float, unit: AgeUnit) -> str:
    """Such as "991 h" or "30,000 cycles"."""
    return f"{age:,.10g} {'h' if unit == 'hours' else 'cycles'}"
