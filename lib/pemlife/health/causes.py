"""Which sensors may correct the voltage, and what physics allows each of them to be worth.

Only causes correct. The ranges are those of ZSW's GenStack up to 1 A/cm², with some margin: up to 1.6 mV/K
either way, and 30 to 95 mV for an e-fold rise of both pressures.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pemlife.core import FloatArray
from pemlife.health.robust import DAY, SEVERAL, running_median, stretches, white_noise, widened
from pemlife.logs.headers.units import ATMOSPHERE_KPA

CELL_MV = 670  # a usual cell at its rated current, to turn millivolts into shares of the voltage
LEAP_EFFECT = 0.005  # of the voltage: no stack ignores a leap of a sensor that is usually worth so much
UNANSWERED = 0.25  # of that effect
DETACHED_K = 12  # no loss warms the outlet by so much more than the inlet


@dataclass(frozen=True)
class Cause:
    """What one unit is worth to a cell, in mV: the least, what is assumed without evidence, and the most.

    Pressures and flows count by their logarithm, so their unit is an e-fold rise.
    """

    unit: str
    least_mv: float
    typical_mv: float
    most_mv: float

    @property
    def logarithmic(self) -> bool:
        return self.unit in ("kPa", "l/min")

    @property
    def size(self) -> float:
        """The usual effect of one unit on ln V, whatever its sign."""
        return self.most_mv / 2 / CELL_MV


COOLANT_INLET = Cause("K", -1.6, 1.0, 2.2)
# A loss heats the stack, and cannot cool it. So a warmer stack is never taken to have cost voltage.
OWN_TEMPERATURE = Cause("K", 0, 0, 2.2)
GAS_TEMPERATURE = Cause("K", -0.8, 0, 0.8)
WEATHER = Cause("K", -2.0, 0, 2.0)
AIR_PRESSURE = Cause("kPa", 15, 45, 110)
FUEL_PRESSURE = Cause("kPa", 0, 10, 30)
OUTLET_PRESSURE = Cause("kPa", 0, 0, 110)  # it may be the set point, or may fall with a leak
HUMIDITY = Cause("points", -0.6, 0, 0.6)
AIR_FLOW = Cause("l/min", 0, 0, 60)

# Words in a channel's name. Headers such as TinWAT, T.Si.CL and "Coolant inlet" all occur.
WORDS = {
    "inlet": r"inlet|supply|set|(^|_)[tpd]?(in|si)(_|wat|air|h2)",
    "outlet": r"outlet|exit|return|exhaust|(^|_)[tpd]?(out|so)(_|wat|air|h2)",
    "coolant": r"cool|wat|(^|_)cl_",
    "air": r"air|cathod|_c_",
    "fuel": r"h2|hydrogen|fuel|anod|_a_",
    "weather": r"amb|room|outside|outdoor|weather",
    "bench": r"lab|htr|heat|chi|tank|bottle|diff|drop|delta|(^|_)(hu|dt|dp|pd)_",
    "dew": r"dew|humidif",
}


def causes_among(names: Iterable[object]) -> dict[str, Cause]:
    """The channels that may correct the voltage: one for each quantity, and an inlet where there is one."""
    chosen: dict[str, tuple[str, Cause]] = {}
    words_of = {name: _words(name) for name in map(str, names)}
    for name, words in sorted(words_of.items(), key=lambda item: _unlikeness(item[1])):
        if role := _role(name.rsplit("_", 1)[-1], words):
            chosen.setdefault(role[0], (name, role[1]))
    if "stack temperature" not in chosen and "air temperature" in chosen:  # as in an air-cooled stack
        chosen["air temperature"] = chosen["air temperature"][0], OWN_TEMPERATURE
    return dict(chosen.values())


def coolant_pair(names: list[str]) -> list[str]:
    """The coolant's inlet and outlet, if both are logged."""
    inlets = [name for name, cause in causes_among(names).items() if cause is COOLANT_INLET]
    others = causes_among(name for name in names if "outlet" in _words(name))
    return inlets + [name for name, cause in others.items() if inlets and cause is OWN_TEMPERATURE]


def detached_from(inlet_c: FloatArray, outlet_c: FloatArray) -> int | None:
    """The hour from which an inlet moves far for a day while its outlet does not follow, if it does."""
    inlet_k, outlet_k = (
        running_median(each - np.median(each[:DAY]), 2 * DAY) for each in (inlet_c, outlet_c)
    )
    alone = (np.abs(inlet_k) > DETACHED_K) & (np.abs(outlet_k) < np.abs(inlet_k) / 3)
    return int(alone.argmax()) if alone.any() else None


def _words(name: str) -> set[str]:
    stem = name.rsplit("_", 1)[0] + "_"
    return {word for word, pattern in WORDS.items() if re.search(pattern, stem)}


def _unlikeness(words: set[str]) -> tuple[bool, ...]:
    return "outlet" in words, "inlet" not in words, not words & {"coolant", "air"}


def _role(suffix: str, words: set[str]) -> tuple[str, Cause] | None:
    """The quantity that a channel stands for, and its prior."""
    gas = "fuel" if "fuel" in words else "air"
    if "weather" in words:
        return (f"weather {suffix}", WEATHER) if suffix == "c" else None
    if "bench" in words:
        return None
    if suffix == "kpa" and "coolant" not in words:
        at_inlet = FUEL_PRESSURE if gas == "fuel" else AIR_PRESSURE
        return f"{gas} pressure", OUTLET_PRESSURE if "outlet" in words else at_inlet
    if suffix == "c" and not words & {"air", "fuel", "dew"}:
        return "stack temperature", COOLANT_INLET if "inlet" in words else OWN_TEMPERATURE
    if "outlet" in words:
        return None
    if suffix == "c":
        return f"{gas} {'dew point' if 'dew' in words else 'temperature'}", GAS_TEMPERATURE
    if suffix == "percent" and words & {"air", "fuel", "inlet"}:
        return f"{gas} humidity", HUMIDITY
    return ("air flow", AIR_FLOW) if suffix.endswith("lpm") and "air" in words else None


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
    """Each hourly sensor on its own scale and without its false leaps, and the places of those."""
    values = {name: _in_its_unit(cause, sensors[name].to_numpy()) for name, cause in causes.items()}
    events = np.bincount(starts, minlength=len(log_v)) + sum(
        _leaps(causes[name], values[name]) for name in causes
    )
    places = {}
    for name, cause in causes.items():
        values[name], places[name] = _without_false_leaps(cause, values[name], log_v, busy=events > 1)
    return values, places


def _without_false_leaps(
    cause: Cause, values: FloatArray, log_v: FloatArray, busy: np.ndarray
) -> tuple[FloatArray, list[int]]:
    """A sensor's values less the leaps that the voltage ignores, and the first value after each of those.

    In a `busy` hour something else may have offset a leap's effect, unless that is very large.
    """
    if cause.typical_mv == 0 and cause is not OWN_TEMPERATURE:  # it may well have no effect
        return values, []
    moves, mended, places, noise = np.diff(values), values.copy(), [], white_noise(log_v)
    for part in stretches(widened(_leaps(cause, values)[1:], 1)):
        before, after, around = part.start, part.stop, slice(max(part.start - 2, 0), part.stop + 3)
        leap, answer = mended[after] - mended[before], np.polyfit(values[around], log_v[around], 1)[0]
        reach = np.ptp(values[around])
        ignored = abs(answer) < np.clip(
            SEVERAL * noise / reach, UNANSWERED / 3 * cause.size, UNANSWERED * cause.size
        )
        if busy[around].any():
            ignored &= reach * cause.size > 5 * LEAP_EFFECT
        # The way back from a fault is a fault. That from a real excursion is real, whatever the voltage does.
        ends_fault = abs(values[before] - mended[before] + leap) < abs(leap) / 2
        ends_excursion = abs(mended[after] - np.median(mended[: min(DAY, before + 1)])) < abs(leap) / 2
        if ends_fault or (ignored and not ends_excursion):
            mended[before:after] = mended[before]
            mended[after:] -= leap
            places.append(before + 1 + int(np.abs(moves[part]).argmax()))
    return mended, places


def _leaps(cause: Cause, values: FloatArray) -> np.ndarray:
    """The values that differ from the one before by more than a stack would ignore."""
    return np.abs(np.diff(values, prepend=values[0])) * cause.size > LEAP_EFFECT
