"""What is known about a stack before any fit: its size and its operating conditions."""

import tomllib
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path

import numpy as np

from pemlife.core import FloatArray, InputError

Value = float | FloatArray  # arrays broadcast against each other and against the current

REQUIRED = ("cells", "area_cm2", "temperature_c")
# What an operator can change; the rest is the stack's build.
CONDITIONS = (
    "temperature_c",
    "anode_pressure_kpa",
    "cathode_pressure_kpa",
    "anode_rh",
    "cathode_rh",
    "air_stoichiometry",
)
# Wider than any working PEM stack, and narrow enough to catch a wrong unit.
LIMITS = {
    "cells": (1, 5000, "the number of cells in series"),
    "area_cm2": (0.2, 5000, "the active area of one cell in cm², not m² or mm²"),
    "temperature_c": (-40, 200, "in °C, not kelvin"),
    "anode_pressure_kpa": (50, 700, "absolute pressure in kPa, not gauge, bar, mbar or Pa"),
    "cathode_pressure_kpa": (50, 700, "absolute pressure in kPa, not gauge, bar, mbar or Pa"),
    "anode_rh": (0, 1, "a fraction, not per cent"),
    "cathode_rh": (0, 1, "a fraction, not per cent"),
    "air_stoichiometry": (1, 1000, "air supplied over air consumed"),
    "membrane_um": (2, 1000, "in µm, not mm or cm"),
    "gdl_um": (20, 3000, "in µm, not mm or cm"),
}


@dataclass(frozen=True)
class Cell:
    """A stack of equal cells. Pressures are absolute. The defaults are Table 1 of Liu et al. 2025.

    Parameters
    ----------
    cells, area_cm2 : the number of cells in series, and the active area of one.
    temperature_c, anode_pressure_kpa, cathode_pressure_kpa, anode_rh, cathode_rh, air_stoichiometry :
        the operating conditions. Humidities are fractions.
    membrane_um, gdl_um : the thickness of the membrane, and of a gas diffusion layer.
    assumed : the values that a cell file left to their defaults.
    """

    cells: int
    area_cm2: float
    temperature_c: Value
    anode_pressure_kpa: Value = 110.0
    cathode_pressure_kpa: Value = 110.0
    anode_rh: Value = 0.5
    cathode_rh: Value = 0.8
    air_stoichiometry: Value = 3.5
    membrane_um: float = 15.0
    gdl_um: float = 220.0
    assumed: tuple[str, ...] = field(default=(), compare=False)

    def __post_init__(self) -> None:
        for name, (low, high, meaning) in LIMITS.items():
            value = np.asarray(getattr(self, name))
            if value.dtype.kind not in "iuf":
                raise InputError(f"{name} must be a plain number ({meaning}), not {getattr(self, name)!r}.")
            wrong = value[~((value >= low) & (value <= high))]
            if wrong.size:
                raise InputError(f"{name} is {wrong[0]:g}, but must be from {low} to {high}: {meaning}.")
        if self.cells != int(self.cells):
            raise InputError(f"cells must be a whole number, not {self.cells}.")
        object.__setattr__(self, "cells", int(self.cells))
        for side in ("anode", "cathode"):
            vapour_kpa = 100 * getattr(self, f"{side}_rh") * self.saturation_bar
            if np.any(vapour_kpa > 0.95 * getattr(self, f"{side}_pressure_kpa")):
                raise InputError(
                    f"temperature_c and {side}_rh give {np.max(vapour_kpa):.0f} kPa of water vapour, which "
                    f"leaves no room for gas in {side}_pressure_kpa. Check all three; pressure is absolute."
                )

    @property
    def temperature_k(self) -> Value:
        return self.temperature_c + 273.15

    @property
    def saturation_bar(self) -> Value:
        """Saturation pressure of water (Springer, Zawodzinski and Gottesfeld 1991)."""
        t = self.temperature_c
        return 1.01325 * 10 ** (-2.1794 + 0.02953 * t - 9.1837e-5 * t**2 + 1.4454e-7 * t**3)


def read_cell(path: str | Path) -> Cell:
    """Read a cell file.

    Parameters
    ----------
    path : a TOML file of `name = number` lines, with the names of `Cell`.

    Returns
    -------
    Cell, whose `assumed` names the values that the file left to their defaults.
    """
    try:
        values = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
        for name, value in values.items():
            if name not in LIMITS:
                near = get_close_matches(name.lower(), LIMITS, n=1)
                hint = f"Did you mean {near[0]}?" if near else f"The keys are {', '.join(LIMITS)}."
                raise InputError(f"{name!r} is not a known key. {hint}")
            if isinstance(value, list):
                raise InputError(f"{name} must be one number, not a list.")
        if missing := [name for name in REQUIRED if name not in values]:
            raise InputError(f"It must also give {', '.join(missing)}.")
        return Cell(**values, assumed=tuple(name for name in LIMITS if name not in values))
    except (OSError, UnicodeError, tomllib.TOMLDecodeError) as error:
        raise InputError(
            f"Cannot read the cell file {path}: {error}. It must be UTF-8 with lines like `area_cm2 = 25.0`."
        ) from error
    except InputError as error:
        raise InputError(f"In the cell file {path}: {error}") from error
