"""What the faults of a voltage or current sensor look like, and how they are reported."""

from collections.abc import Callable

import numpy as np

from pemlife.core import Finding, FloatArray
from pemlife.health.robust import median_by

CODES = (9.99, 9.999, 9.9999, 9.99999, 3.2767, 3.2768, 6.5535, 6.5534)  # what loggers write for "no value"
SMALLEST_CODE_A = 300  # below this, a positive code could be a set point
TYPICAL_SLOPE = -0.15  # of ln V against ln I, to reach past the loads that a log has
LOAD_BAND = 0.1
RARE_BAND = 0.002  # of the rows: too few to trust
NOTABLE_H, NOTABLE_IN_FEW_ROWS_H = 0.25, 0.99
EPISODE_GAP_H = 6
MOST_FINDINGS = 10  # of one kind: more are summed up in one


def is_code(values: FloatArray) -> np.ndarray:
    """Which values are 999, 9999, 32767, 65535 or the like, with any sign and in any unit."""
    size = np.maximum(np.abs(values), 1e-9)
    digits = size / 10 ** np.floor(np.log10(size))
    found = np.zeros(np.shape(digits), bool)
    for code in CODES:
        found |= (digits > code - 1e-6) & (digits < code + 1e-6)
    return found


def current_codes(current_a: FloatArray) -> np.ndarray:
    """Which currents are codes, and far outside all the others."""
    code = is_code(current_a) & ((current_a > SMALLEST_CODE_A) | (current_a < 0))
    if not code.any() or code.all():
        return np.zeros(len(code), bool)
    low_a, high_a = np.quantile(current_a[~code], [0.001, 0.999])
    reach_a = max(abs(low_a), abs(high_a)) / 2
    return code & ((current_a < low_a - reach_a) | (current_a > high_a + reach_a))


def load_bands(current_a: FloatArray) -> np.ndarray:
    """Number the bands, 10 % wide, that hold any of these positive currents, from the lowest."""
    band = (np.log(current_a / current_a.min()) / LOAD_BAND).astype(np.int16)
    return (np.cumsum(np.bincount(band) > 0) - 1).astype(np.int16)[band]


def rough_curve(
    current_a: FloatArray, voltage_v: FloatArray, rows: np.ndarray
) -> Callable[[FloatArray], FloatArray]:
    """The log's usual voltage at any current, whatever the age: good enough to show a fault."""
    band = load_bands(current_a)
    in_band = np.bincount(band, rows)
    trusted = in_band >= min(max(RARE_BAND * rows.sum(), 3), in_band.max())
    log_a = (np.bincount(band, rows * np.log(current_a)) / in_band)[trusted]
    log_v = np.log(median_by(band, voltage_v, rows))[trusted]

    def usual_v(at_a: FloatArray) -> FloatArray:
        wanted = np.log(at_a)
        beyond = wanted - wanted.clip(log_a[0], log_a[-1])
        return np.exp(np.interp(wanted, log_a, log_v) + TYPICAL_SLOPE * beyond)

    return usual_v


def episodes(first_h: FloatArray, last_h: FloatArray, faulty: np.ndarray) -> list[np.ndarray]:
    """The positions of faulty entries, split where sound ones last for some hours."""
    at = np.flatnonzero(faulty)
    apart = (first_h[at[1:]] - last_h[at[:-1]] > EPISODE_GAP_H) & (np.diff(at) > 1)
    return np.split(at, np.flatnonzero(apart) + 1) if len(at) else []


def is_lasting(rows: np.ndarray, step_h: float) -> bool:
    """Whether so many faulty rows are worth a finding. Fewer are only counted."""
    return bool(rows.sum() * step_h >= (NOTABLE_H if rows.sum() > 2 else NOTABLE_IN_FEW_ROWS_H))


def reported(
    kind: str, what: str, outcome: str, spans_h: list[tuple[float, float]], most: int = MOST_FINDINGS
) -> list[Finding]:
    """A finding for each span, as in "From 3 to 5 h, WHAT. OUTCOME.", or one for them all if over `most`."""
    if len(spans_h) > most:
        first_h, last_h = spans_h[0][0], spans_h[-1][1]
        text = f"{len(spans_h):,} times from {hours(first_h)} to {hours(last_h)} h, {what}. {outcome}"
        return [Finding(kind, float(first_h), text)]
    findings = []
    for first_h, last_h in spans_h:
        first, last = hours(first_h), hours(last_h)
        when = f"At {first}" if first == last else f"From {first} to {last}"
        findings.append(Finding(kind, float(first_h), f"{when} h, {what}. {outcome}"))
    return findings


def hours(time_h: float) -> str:
    """A time to about a second in a log's first days, and to a tenth of an hour later."""
    return f"{round(float(time_h), 4 if time_h < 100 else 1):,.6g}"
