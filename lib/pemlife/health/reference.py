"""The voltage of the new stack, from which loss counts."""

from dataclasses import dataclass

import numpy as np

from pemlife.arguments import argument
from pemlife.core import Finding, FloatArray
from pemlife.health.hours import NOTABLE_EFFECT
from pemlife.health.normalise import Normalised
from pemlife.health.regression import PROOF
from pemlife.health.robust import DAY, running_median, spread, white_noise

SHORT_HOUR = 0.5  # of the usual rows: such a first hour shares the reference with the second
# Before the log speaks, a used stack has lost 2 % in 1,000 h but at most 5 %, give or take 10 points.
USUAL_RATE_PER_H, USUAL_EARLIER_LOSS, EARLIER_LOSS_ERROR = 2e-5, 0.05, 0.1
RATES_DIFFER = 0.3  # before the log and in it
BLOCKS = 8


@dataclass(frozen=True)
class Reference:
    """The new stack's voltage at the rated current, its relative standard error, and how it was found."""

    voltage_v: float
    error: float = 0.0
    said: tuple[str | Finding, ...] = ()


def reference_of(
    normalised: Normalised, voltage_v: FloatArray, rows: np.ndarray, short_hour: float
) -> Reference:
    """The level at which the log's hourly voltage begins, raised by what the stack had lost before."""
    hourly, clock = normalised.hourly, normalised.clock
    time_h, age_h = hourly["time_h"].to_numpy(), hourly["operating_h"].to_numpy()
    joined = 1 + int(rows[0] < short_hour * np.median(rows[:10]) and time_h[1] == time_h[0] + 1)
    first_v = float(np.average(voltage_v[:joined], weights=rows[:joined]))
    which = f"the first sound hour under load, from {time_h[0] - 0.5:,.0f} h"

    # A stack that is still settling reads low at first, by as much as the logger happened to catch.
    settling = time_h < min(
        time_h[0] + DAY / 2, clock.starts_h[clock.starts_h > time_h[0]].min(initial=np.inf)
    )
    if settling.sum() > 3 and normalised.loss_at == "rated":
        level_v = voltage_v * np.exp(-hourly["step"].to_numpy())
        settled_v = running_median(level_v[settling], 3)[1:-1].max() - PROOF * white_noise(level_v[: 2 * DAY])
        if settled_v > first_v:
            first_v, which = (
                settled_v,
                f"the level to which the stack rises just after {time_h[0] - 0.5:,.0f} h",
            )
    note = (
        f"The reference is {which}: {first_v:.4g} V at the rated current, {normalised.rated_current_a:g} A."
    )

    metered = normalised.loss_at == "rated" and clock.resets_h is not None and clock.operating_h[0] > DAY
    unseen_h = age_h[0] - (0 if metered else clock.operating_h[0])
    if unseen_h <= DAY:
        return Reference(first_v, said=(note,))
    loss, error = _earlier_loss(age_h, np.log(voltage_v) - hourly["step"].to_numpy(), unseen_h)
    ran = f"The stack had run for {unseen_h:,.0f} h before its first sound hour"
    options = f"{argument('polarization')} and {argument('baseline', 'curve')}"
    advice = f"A curve of the new stack would settle it: give {options}."
    if loss < NOTABLE_EFFECT:
        return Reference(
            first_v,
            said=(note, f"{ran}, but shows no ageing by which to judge that loss. {advice}"),
        )
    text = (
        f"{ran}. Judged by its later rate, it had lost {-100 * np.expm1(-loss):.1f} % by then "
        f"(standard error {100 * error:.1f}), which counts. {advice}"
    )
    said = Finding("earlier_loss", float(time_h[0] - 0.5), text) if metered else text
    return Reference(first_v * float(np.exp(loss)), error, (note, said))


def _block_medians(values: FloatArray, blocks: int) -> FloatArray:
    return np.array([np.median(block) for block in np.array_split(values, blocks)])


def _earlier_loss(age_h: FloatArray, log_v: FloatArray, unseen_h: float) -> tuple[float, float]:
    """The loss in ln V over the hours before the log, and its standard error."""
    usual = min(USUAL_RATE_PER_H * unseen_h, USUAL_EARLIER_LOSS)
    usual_error = min(5 * USUAL_RATE_PER_H * unseen_h, EARLIER_LOSS_ERROR)
    if len(age_h) < 2 * BLOCKS:
        return usual, usual_error
    ages_h, levels = _block_medians(age_h, BLOCKS), _block_medians(log_v, BLOCKS)
    finer = _block_medians(log_v, min(4 * BLOCKS, len(log_v)))  # damage disturbs few of these
    scatter = min(white_noise(levels), white_noise(finer)) / np.mean(np.diff(ages_h))
    # Damage later in the log says nothing of the past, so an early rate counts if it is clearly lower.
    rate = min(
        -np.polyfit(ages_h[:count], levels[:count], 1)[0] + scatter * (BLOCKS / count - 1) / 2
        for count in (BLOCKS // 4, BLOCKS // 2, BLOCKS)
    )
    rates = -np.diff(levels) / np.diff(ages_h)
    rate, rate_error = min(rate, np.median(rates) + scatter / 2), spread(rates) / np.sqrt(BLOCKS)
    variance = (unseen_h * np.hypot(rate_error, RATES_DIFFER * rate)) ** 2
    trust = usual_error**2 / (usual_error**2 + variance)
    return float(trust * rate * unseen_h + (1 - trust) * usual), float(np.sqrt(trust * variance))
