"""The order that their names give to the parts of a log."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date

from pemlife.logs.values.dates import MONTH_NUMBERS, WORD

MONTH_SIGNS = "ⅰⅱⅲⅳⅴⅵⅶⅷⅸⅹⅺⅻ"  # a month's name becomes one of these, so that it is neither word nor number
COUNTING = rf"[\W\d_{MONTH_SIGNS}]+"
FIELDS = {
    "Y": r"(?P<y>(?:19|20)\d\d)",
    "y": r"(?P<y>\d\d)",
    "M": rf"(?P<m>[{MONTH_SIGNS}])",
    "m": rf"(?P<m>[{MONTH_SIGNS}]|\d\d?)",
    "d": r"(?P<d>\d\d?)",
}
DATE_LAYOUTS = ("Ymd", "dmY", "mdY", "ymd", "dmy", "mdy", "Ym", "mY", "My", "yM", "dM", "Md", "M")
HALF_DAY = r"(?<=[ _t])(?P<hour>\d\d?)(?P<rest>([-.]\d\d){1,2})[ _]?(?P<half>[ap]m)(?![a-z])"
ROTATION = re.compile(r"\.\d+(\.gz)?(?=\.\D+$|$)")  # as in log.csv.1, log.csv.2.gz and log.1.csv
PART_WORDS = r"(part|teil|day|week|month)\W*$"  # before the number that varies
# The number of stack2 or "SN 104", but not of a date or of hours. That of A1 or cell2 may be a stack's too.
NUMBER = rf"(?:\d{{1,5}}(?![\dh])|[ -]\d{{1,3}}(?![ .-]?[\dh{MONTH_SIGNS}]))"
STACK, MAYBE_STACK = rf"(?:stack|\bfc|\bmea|\bsn|sample){NUMBER}", rf"(?:cell|\b[a-z]){NUMBER}"


@dataclass(frozen=True)
class Naming:
    """Names are a `series` if they differ only in numbers or dates, and `certain` if these count parts.

    `stacks` has what each name says of its stack. With `count_stacks`, that is as plain as stack1 and stack2.
    """

    order: list[int]
    stacks: dict[str, str]
    count_stacks: bool
    series: bool = False
    certain: bool = False
    days: dict[str, date] = field(default_factory=dict)


def natural(name: str) -> list[int | str]:
    """A key that puts 50_h before 100_h, and log before log2."""
    pieces = re.split(r"([0-9]+)", _stem(name))
    return [int(piece) if n % 2 else piece for n, piece in enumerate(pieces)]


def _stem(name: str) -> str:
    return re.sub(r"\.[a-z]\w{1,6}(\.gz)?(?=:|$)", "", name.lower())


def naming_of(names: Sequence[str]) -> Naming:
    """Subfolders count for the order only where the files' own names are no series."""
    signed = {name: _signed(name) for name in names}
    count_stacks = len({*_found(STACK, signed).values()} - {""}) > 1
    in_full = [signed[name] for name in names]
    own = [name.rpartition("/")[2] for name in in_full]
    for stems in (own, in_full) if len(set(own)) == len(set(in_full)) else (in_full,):
        if len({re.sub(COUNTING, "", stem) for stem in stems}) > 1 or _are_rotated(names):
            continue
        (layout, days), keys = _days(stems), [natural(stem) for stem in stems]
        has_full_dates = len(layout) == 3 and "Y" in layout
        return Naming(
            order=sorted(range(len(names)), key=lambda n: (days[n : n + 1], keys[n])),
            stacks=_found(f"{STACK}|{MAYBE_STACK}", signed),
            count_stacks=count_stacks,
            series=True,
            certain=("Y" in layout and len(set(days)) > 1) or bool(re.search(PART_WORDS, _counted(keys))),
            days=dict(zip(names, days, strict=True)) if has_full_dates else {},
        )
    return Naming(list(range(len(names))), _found(STACK, signed) if count_stacks else signed, count_stacks)


def _are_rotated(names: Sequence[str]) -> bool:
    """Whether there is a log.csv.1 beside a log.csv. Some loggers count these up, and others down."""
    unnumbered = {ROTATION.sub("", name) for name in names if ROTATION.search(name)}
    return not unnumbered.isdisjoint(names)


def _found(pattern: str, signed: dict[str, str]) -> dict[str, str]:
    return {name: " ".join(re.findall(pattern, text.replace("_", " "))) for name, text in signed.items()}


def shared_letters(name: str) -> str:
    """What the names of one series share: their letters."""
    return re.sub(COUNTING, "", _signed(name))


def _signed(name: str) -> str:
    words_apart = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return re.sub(WORD, _month_sign, re.sub(HALF_DAY, _in_24_hours, _stem(words_apart)))


def _in_24_hours(time: re.Match[str]) -> str:
    hour = int(time["hour"]) % 12 + (12 if time["half"] == "pm" else 0)
    return f"{hour:02}{time['rest']}"


def _month_sign(word: re.Match[str]) -> str:
    return MONTH_SIGNS[MONTH_NUMBERS[word[0]] - 1] if word[0] in MONTH_NUMBERS else word[0]


def _counted(keys: list[list[int | str]]) -> str:
    """The words before the first number that varies."""
    varying = (n for n, pieces in enumerate(zip(*keys, strict=False)) if len(set(pieces)) > 1)
    return str(keys[0][next(varying, 0) - 1]).replace("_", " ")


def _days(names: list[str]) -> tuple[str, list[date]]:
    """The date in each name, by the fullest layout that suits them all and puts them closest together."""

    def rank(reading: tuple[str, list[date]]) -> tuple[int, bool, int]:
        layout, first, last = reading[0], min(reading[1]), max(reading[1])
        months = 12 * (last.year - first.year) + last.month - first.month
        return -len(layout), "Y" not in layout, 31 * months + last.day - first.day

    return min(_readings(names), key=rank, default=("", []))


def _readings(names: list[str]) -> Iterator[tuple[str, list[date]]]:
    for layout in DATE_LAYOUTS:
        apart = rf"[^\d{MONTH_SIGNS}]{{1,3}}".join(FIELDS[letter] for letter in layout)
        compact = "".join(FIELDS[letter].replace(r"\d?", r"\d") for letter in layout)
        for fields in apart, compact:
            pattern = re.compile(rf"(?<!\d){fields}(?!\d{{1,3}}(\D|$))")  # hhmm or hhmmss may follow directly
            for first_month in [1] if "y" in layout.lower() else range(1, 13):  # November may come first
                if days := _days_by(pattern, names, first_month):
                    yield layout, days


def _days_by(pattern: re.Pattern[str], names: list[str], first_month: int) -> list[date]:
    days = []
    for name in names:
        if not (match := pattern.search(name)):
            return []
        fields = match.groupdict()
        month = MONTH_SIGNS.find(fields["m"]) + 1 or int(fields["m"])
        year = int(fields.get("y", 4 if month >= first_month else 5))
        try:
            days.append(date(year if year > 99 else 2000 + year, month, int(fields.get("d", 1))))
        except ValueError:
            return []
    return days
