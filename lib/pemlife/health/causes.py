"""Which sensors may correct the voltage, and what physics allows each of them to be worth.

Only causes correct. The ranges are those of ZSW's GenStack up to 1 A/cm², with some margin: up to 1.6 mV/K
either way, and 30 to 95 mV for an e-fold rise of both pressures. Those for humidity, flow, gas temperature
and the weather are our assumptions.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass

CELL_MV = 670  # a usual cell at its rated current, to turn millivolts into shares of the voltage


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


def is_outlet(name: str) -> bool:
    return "outlet" in _words(name)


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
    if "outlet" in words:  # a loss makes heat, so what leaves the stack is an effect
        return None
    if suffix == "c":
        return f"{gas} {'dew point' if 'dew' in words else 'temperature'}", GAS_TEMPERATURE
    if suffix == "percent" and words & {"air", "fuel", "inlet"}:
        return f"{gas} humidity", HUMIDITY
    return ("air flow", AIR_FLOW) if suffix.endswith("lpm") and "air" in words else None
