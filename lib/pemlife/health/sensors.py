"""The sensors' hourly values, less what their outlet or the voltage contradicts."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from pemlife.core import Finding, FloatArray
from pemlife.health.causes import COOLANT_INLET, OWN_TEMPERATURE, Cause, causes_among, is_outlet
from pemlife.health.faults import hours as in_hours
from pemlife.health.hours import Hours
from pemlife.health.readings import Readings
from pemlife.health.robust import DAY, SEVERAL, running_median, stretches, white_noise, widened
from pemlife.logs.headers.units import ATMOSPHERE_KPA

JUMP_EFFECT = 0.005  # of the voltage: no stack ignores a jump of a sensor that is usually worth so much
UNANSWERED = 0.25  # of that effect
DETACHED_K = 12  # no loss warms the outlet by so much more than the inlet


def hourly_sensors(readings: Readings, hours: Hours, names: Collection[str]) -> pd.DataFrame:
    """Hourly means at the rated current, of those sensors that have any."""
    used, follow = readings.used, bool(names) and hours.load_swings
    means = {name: hours.at_rated(readings.channels[name].to_numpy(float)[used], follow) for name in names}
    return pd.DataFrame(means, index=range(len(hours.age_h))).dropna(axis=1, how="all")


def filled(sensors: pd.DataFrame) -> pd.DataFrame:
    """A missing hour gets the usual value of the day before, or else of the first day that has one."""
    return sensors.fillna(sensors.rolling(DAY, min_periods=1).median().where(sensors.notna()).ffill().bfill())


def trusted_causes(readings: Readings, hours: Hours) -> tuple[dict[str, Cause], list[Finding]]:
    """The sensors that may correct. A coolant inlet that moves far without its outlet gives way to that."""
    names = list(map(str, readings.channels.dropna(axis=1, how="all")))
    causes, outlets = causes_among(names), causes_among(name for name in names if is_outlet(name))
    pair = [name for name in causes if causes[name] is COOLANT_INLET]
    pair += [name for name in outlets if pair and outlets[name] is OWN_TEMPERATURE]
    coolant_c = filled(hourly_sensors(readings, hours, pair))
    if coolant_c.shape[1] < 2:
        return causes, []
    inlet_k, outlet_k = (running_median(each - np.median(each[:DAY]), 2 * DAY) for each in coolant_c.values.T)
    alone = (np.abs(inlet_k) > DETACHED_K) & (np.abs(outlet_k) < np.abs(inlet_k) / 3)
    if not alone.any():
        return causes, []
    names.remove(pair[0])
    from_h, header = float(hours.first_h[alone.argmax()]), readings.scan.names.get(pair[0], pair[0])
    text = f"From {in_hours(from_h)} h, {header!r} moves far while the coolant's outlet does not. Check it."
    return causes_among(names), [Finding("sensor", from_h, f"{text} It is not used.")]


def _in_its_unit(cause: Cause, values: FloatArray) -> FloatArray:
    """A sensor's values on the scale on which its effect is a straight line."""
    if cause.unit == "kPa" and np.median(values) < 0.8 * ATMOSPHERE_KPA:  # a gauge that does not say so
        values = values + ATMOSPHERE_KPA
    return np.log(values.clip(min=1e-3)) if cause.logarithmic else values


def without_own_heat(values: FloatArray, age_h: FloatArray, changes_at: list[int]) -> FloatArray:
    """The stack's own temperature less its steady rise, which ageing brings: more fuel turns into heat."""
    centred_h = np.concatenate([part - part.mean() for part in np.split(age_h, changes_at) if len(part)])
    return values - max(centred_h @ values / max(centred_h @ centred_h, 1), 0) * age_h


def checked_by_the_voltage(
    sensors: pd.DataFrame, causes: dict[str, Cause], log_v: FloatArray, starts: np.ndarray
) -> tuple[dict[str, FloatArray], dict[str, list[int]]]:
    """Each hourly sensor on its own scale and without its false jumps, and the places of those."""
    values = {name: _in_its_unit(cause, sensors[name].to_numpy()) for name, cause in causes.items()}
    events = np.bincount(starts, minlength=len(log_v)) + sum(
        _jumps(causes[name], values[name]) for name in causes
    )
    places = {}
    for name, cause in causes.items():
        values[name], places[name] = _without_false_jumps(cause, values[name], log_v, busy=events > 1)
    return values, places


def _without_false_jumps(
    cause: Cause, values: FloatArray, log_v: FloatArray, busy: np.ndarray
) -> tuple[FloatArray, list[int]]:
    """A sensor's values less the jumps that the voltage ignores, and the first value after each of those.

    In a `busy` hour something else may have offset a jump's effect, unless that is very large.
    """
    if cause.typical_mv == 0 and cause is not OWN_TEMPERATURE:  # it may well have no effect
        return values, []
    moves, mended, places, noise = np.diff(values), values.copy(), [], white_noise(log_v)
    for part in stretches(widened(_jumps(cause, values)[1:], 1)):
        before, after, around = part.start, part.stop, slice(max(part.start - 2, 0), part.stop + 3)
        jump, answer = mended[after] - mended[before], np.polyfit(values[around], log_v[around], 1)[0]
        reach = np.ptp(values[around])
        ignored = abs(answer) < np.clip(
            SEVERAL * noise / reach, UNANSWERED / 3 * cause.size, UNANSWERED * cause.size
        )
        if busy[around].any():
            ignored &= reach * cause.size > 5 * JUMP_EFFECT
        # The way back from a fault is a fault. That from a real excursion is real, whatever the voltage does.
        ends_fault = abs(values[before] - mended[before] + jump) < abs(jump) / 2
        ends_excursion = abs(mended[after] - np.median(mended[: min(DAY, before + 1)])) < abs(jump) / 2
        if ends_fault or (ignored and not ends_excursion):
            mended[before:after] = mended[before]
            mended[after:] -= jump
            places.append(before + 1 + int(np.abs(moves[part]).argmax()))
    return mended, places


def _jumps(cause: Cause, values: FloatArray) -> np.ndarray:
    """The values that differ from the one before by more than a stack would ignore."""
    return np.abs(np.diff(values, prepend=values[0])) * cause.size > JUMP_EFFECT
