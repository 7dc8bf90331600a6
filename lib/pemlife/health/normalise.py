"""Step 3, normalise: each reading's voltage at the rated current and the first day's conditions."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from pemlife.arguments import argument
from pemlife.core import Finding, FloatArray, InputError
from pemlife.health.cells import ranked_cell_v
from pemlife.health.clock import Clock
from pemlife.health.conditions import NOTABLE
from pemlife.health.corrections import correct
from pemlife.health.duty import check_rated_current, highest_regular_load_a
from pemlife.health.loads import SAME_LOAD, LoadFit, check_without_curve, curve_v, fit_loads
from pemlife.health.readings import EARLIER_STACK, OTHER_LOAD, WARM_UP, Readings
from pemlife.health.robust import numbered
from pemlife.health.steps import SMALLEST_STEP
from pemlife.health.tally import LOAD_CHANGE
from pemlife.health.warm_up import COLD_K, WARM_UP_RISE
from pemlife.logs.read import cell_voltages

LossAt = Literal["rated", "duty"]

MIXED_LOADS = 0.2  # of the rows lie away from their hour's mean current


@dataclass(frozen=True)
class Normalised:
    """Readings whose table has `normal_v`, the normalised voltage, and its `weight` in the hour.

    `hourly` has what was done in each hour, in ln V: the `conditions` taken out, the unexplained `step` left
    in, and their `doubt`. `cell_offsets_v` has each cell's voltage above the median cell's, at one load.
    """

    readings: Readings
    clock: Clock
    rated_current_a: float
    hourly: pd.DataFrame
    cell_offsets_v: pd.DataFrame


def normalise(
    readings: Readings,
    clock: Clock,
    *,
    rated_current_a: float | None = None,
    curve: pd.DataFrame | None = None,
    loss_at: LossAt = "rated",
    same_load: float = SAME_LOAD,
    cold_k: float = COLD_K,
    warm_up_rise: float = WARM_UP_RISE,
    smallest_step: float = SMALLEST_STEP,
) -> Normalised:
    """Take load, temperature, pressure and warm-up out of screened readings, and find the lasting steps.

    `curve` is the new stack's. Currents within `same_load` of each other say nothing of it. After a start, a
    stack warms up while it is `cold_k` under its temperature, or its voltage has `warm_up_rise` to go. No
    step is under `smallest_step` of the voltage. After a leap back to new, only the new stack is kept.
    `loss_at="duty"` only divides by the new stack's voltage at the same current, as the paper's Eq. 1 does.
    """
    if loss_at not in ("rated", "duty"):
        raise InputError(f"{argument('loss_at')} must be 'rated' or 'duty', not {loss_at!r}.")
    if rated_current_a is None:
        rated_current_a = highest_regular_load_a(readings.table[readings.used])
    check_rated_current(rated_current_a)
    findings: list[Finding] = []
    while True:
        readings, log_v = _on_curve(readings, curve, rated_current_a)
        used = readings.table[readings.used]
        hourly = _hours(used, clock)
        loads = fit_loads(
            used, log_v, hourly, rated_current_a, curve is not None, same_load, at_rated=loss_at == "rated"
        )
        if loss_at == "duty":
            hourly = hourly.assign(conditions=0.0, step=0.0, doubt=0.0)
            break
        hourly = hourly.assign(log_v=loads.contrasts.hourly(loads.log_v), doubt=loads.doubt)
        sensors = _sensors(readings, loads)
        hourly, findings, renewed_h = correct(
            hourly,
            sensors,
            {name: readings.scan.names.get(name, name) for name in map(str, sensors)},
            with_curve=curve is not None,
            same_load=same_load,
            cold_k=cold_k,
            warm_up_rise=warm_up_rise,
            smallest_step=smallest_step,
        )
        if renewed_h is None:
            break
        earlier = readings.table["hour"].to_numpy() < np.floor(renewed_h)
        readings, clock = readings.without(earlier, EARLIER_STACK).saying(*findings), clock.since(renewed_h)

    offsets_v = _cell_offsets_v(readings, loads).loc[hourly.index].reset_index(drop=True)
    effect = hourly["conditions"].reindex(range(len(loads.doubt))).to_numpy()[loads.contrasts.number]
    normal_v, weight = np.full(len(readings.table), np.nan), np.zeros(len(readings.table))
    normal_v[readings.used], weight[readings.used] = np.exp(loads.log_v - effect), loads.weight
    readings = replace(readings, table=readings.table.assign(normal_v=normal_v, weight=weight))
    readings = readings.without(np.isnan(normal_v), WARM_UP).saying(*findings)
    hourly = hourly[["time_h", "operating_h", "conditions", "step", "doubt"]].reset_index(drop=True)
    return Normalised(readings, clock, rated_current_a, hourly, offsets_v)


def _on_curve(readings: Readings, curve: pd.DataFrame | None, rated_a: float) -> tuple[Readings, FloatArray]:
    """The readings that the curve covers, and their ln V moved along it to the rated current."""
    used = readings.table[readings.used]
    if curve is None:
        check_without_curve(used, rated_a)
        return readings, np.log(used["voltage_v"].to_numpy())
    *_, rated_v = new_v = curve_v(curve, np.r_[used["current_a"], rated_a])
    covered = np.isfinite(new_v[:-1])
    if np.isnan(rated_v) or np.average(covered, weights=used["rows"]) < 0.5:
        raise InputError(
            f"The polarization curve ends at {curve['current_a'].max():.3g} A and does not cover the "
            f"log's loads and its rated current, {rated_a:g} A. Check the units of current in both, or set "
            f"{argument('rated_current_a')}."
        )
    outside = readings.used
    outside[outside] = ~covered
    log_v = np.log(used["voltage_v"].to_numpy() / new_v[:-1] * rated_v)
    return readings.without(outside, OTHER_LOAD), log_v[covered]


def _hours(used: pd.DataFrame, clock: Clock) -> pd.DataFrame:
    """For each hour in use: its middle, its first row's time, its age, its run and its load.

    The load is NaN in a log that mixes loads within its hours.
    """
    number, opens = numbered(used["hour"].to_numpy())
    hour, first_h = used["hour"].to_numpy()[opens], used["first_h"].to_numpy()[opens]
    last_h = np.maximum.reduceat(used["last_h"].to_numpy(), opens)
    current_a, rows = used["current_a"].to_numpy(), used["rows"].to_numpy()
    load_a = np.bincount(number, rows * current_a) / np.bincount(number, rows)
    mixed = np.average(np.abs(current_a / load_a[number] - 1) > LOAD_CHANGE, weights=rows) > MIXED_LOADS
    return pd.DataFrame(
        {
            "time_h": hour + 0.5,
            "first_h": first_h,
            "operating_h": (clock.age_h(hour) + clock.age_h(hour + 1)) / 2,
            "run": np.searchsorted(clock.starts_h, (first_h + last_h) / 2, "right"),
            "load_a": np.nan if mixed else load_a,
        }
    )


def _sensors(readings: Readings, loads: LoadFit) -> pd.DataFrame:
    """Hourly temperatures, pressures and humidities at the rated current."""
    used = readings.used
    names = [name for name in map(str, readings.channels) if name.rsplit("_", 1)[-1] in NOTABLE]
    means = {name: loads.hourly_at_rated(readings.channels[name].to_numpy()[used]) for name in names}
    return pd.DataFrame(means, index=range(len(loads.doubt))).dropna(axis=1, how="all")


def _cell_offsets_v(readings: Readings, loads: LoadFit) -> pd.DataFrame:
    cells = cell_voltages(readings.channels)
    cells_v = cells.to_numpy()[readings.used]
    middle_v = ranked_cell_v(cells_v) if cells.shape[1] else 0
    offsets = {
        name: loads.hourly_at_rated(cell_v - middle_v) for name, cell_v in zip(cells, cells_v.T, strict=True)
    }
    return pd.DataFrame(offsets, index=range(len(loads.doubt)))
