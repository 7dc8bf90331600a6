"""The tables of a durability report. docs/report.md defines their columns."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from pemlife.core import FloatArray
from pemlife.forecast.ageing import Ageing, Interval
from pemlife.forecast.history import Forecast, History
from pemlife.forecast.life import RemainingLife, already_reached, life_samples_h
from pemlife.forecast.models import DEFAULT, minimum_hours
from pemlife.forecast.models.recovery import RecoveryModel, fit_recovery
from pemlife.forecast.timeline import WEEK_H, Timeline
from pemlife.health.cells import cell_number
from pemlife.health.recoveries import SAME_STOP_H, recovers_at
from pemlife.health.robust import DAY
from pemlife.health.rplr import Indicator

SHORTEST_RUN_H = 48  # where runs are usually shorter, the periods are weeks
SAME_MOMENT_H = 1e-3
END_VALUES = 3  # the loss at either end of a period is their median
SAME_LOAD = 0.05
EVERY_HOUR_H = 2_000  # a target further ahead is forecast in stretches
LEAST_CHANGE = 2e-4  # of ln V in a day: conditions that move less show nothing
ONSETS = np.linspace(0, 0.9, 19)  # of the log: tried for the fall of a failing cell
FARADAY_C_PER_MOL, HYDROGEN_G_PER_MOL, J_PER_KWH = 96485.33, 2.01588, 3.6e6


def _voltage_unit(health: Indicator) -> tuple[float, str]:
    """The new voltage of a cell or, if their number is unknown, of the stack; and which of the two it is."""
    return health.reference_voltage_v / (health.cells or 1), "cell" if health.cells else "stack"


def periods(measured: History, stops_h: FloatArray, timeline: Timeline) -> pd.DataFrame:
    """A row for each run between stops, or for each week where stops are frequent or absent.

    `from_h` and `to_h` are on the log's clock. A period without a usable hour has no row.
    """
    first_h = measured.time_h[0] - 0.5
    runs_h = np.diff([first_h, *stops_h, measured.origin_h])
    if len(stops_h) and np.median(runs_h) >= SHORTEST_RUN_H:
        kind, edges_h = "run", timeline.log_h([first_h, *stops_h])
    else:
        kind, edges_h = "week", np.arange(float(timeline.log_h(first_h)), timeline.origin_h, WEEK_H)
    edges_h = np.append(edges_h, timeline.origin_h)
    age_h = timeline.operating_h(edges_h)
    starts = np.diff(np.searchsorted(measured.starts_h, age_h - SAME_MOMENT_H))
    losses = np.split(-100 * measured.rplr, np.searchsorted(measured.time_h, age_h[1:-1]))
    return pd.DataFrame(
        {
            "period": f"{kind} {number + 1}",
            "from_h": edges_h[number],
            "to_h": edges_h[number + 1],
            "date": timeline.date(edges_h[number]),
            "operating_h": round(age_h[number + 1] - age_h[number], 3),
            "starts": starts[number],
            "first_loss_percent": np.median(loss[:END_VALUES]),
            "last_loss_percent": np.median(loss[-END_VALUES:]),
            "mean_loss_percent": loss.mean(),
        }
        for number, loss in enumerate(losses)
        if len(loss)
    )


def runs(measured: History, state: Ageing, timeline: Timeline, health: Indicator) -> pd.DataFrame:
    """A row for each run. What its stop gave back was reversible, and the rest of its loss was not.

    The last run has had no stop yet, and a run without a usable hour gives no values to either neighbour.
    """
    (new_v, per), stops_h = _voltage_unit(health), timeline.operating_h(state.past_stops_h)
    edges_h = np.array([measured.time_h[0] - 0.5, *stops_h, measured.origin_h])
    values = np.split(measured.rplr, np.searchsorted(measured.time_h, stops_h))
    # A recovery fades fast, and the first hour may still hold rows from before the stop.
    first = np.array([run[:2].max() if len(run) else np.nan for run in values])
    last = np.array([np.median(run[-END_VALUES:]) if len(run) else np.nan for run in values])
    restarted, hours, from_h = np.append(first[1:], np.nan), np.diff(edges_h), timeline.log_h(edges_h[:-1])
    return pd.DataFrame(
        {
            "run": np.arange(len(hours)) + 1,
            "from_h": from_h,
            "date": [timeline.date(time_h) for time_h in from_h],
            "from_operating_h": edges_h[:-1],
            "operating_h": hours,
            "last_loss_percent": np.append(-100 * last[:-1], state.loss_percent),
            f"recovered_mv_per_{per}": 1e3 * new_v * (restarted - last),
            f"reversible_uv_per_h_per_{per}": 1e6 * new_v * (restarted - last) / hours,
            f"irreversible_uv_per_h_per_{per}": 1e6 * new_v * (first - restarted) / hours,
        }
    )


def load_rates(fitted: RecoveryModel, rated: Ageing, timeline: Timeline, health: Indicator) -> pd.DataFrame:
    """The default model on each load's own hourly voltage. The rated load's row is the answer's rate."""
    (new_v, per), rated_a, rows = _voltage_unit(health), health.rated_current_a, []
    if at_rated := health.loss_at == "rated":
        rows.append(
            (rated_a, fitted.history.span_h, new_v, *rated.mean_rate_percent_per_kh.times(10 * new_v))
        )
    for load_a, logged in health.loads.groupby("load_a"):
        hourly = logged.assign(voltage_v=_at_first_conditions_v(logged, health))
        voltage_v = hourly.voltage_v.groupby(np.floor(timeline.operating_h(hourly.time_h)) + 0.5).mean()
        if len(voltage_v) < minimum_hours(DEFAULT) or (at_rated and abs(load_a / rated_a - 1) < SAME_LOAD):
            continue
        first_v = voltage_v.iloc[:END_VALUES].median()
        rplr, stops_h = voltage_v.to_numpy() / first_v - 1, (0, *fitted.past_stops_h)
        history = History(voltage_v.index.to_numpy(), rplr, voltage_v.index[-1] + 0.5, stops_h)
        rate = Interval.of(fit_recovery(history, fitted.seed).mean_rate_per_h())
        first_v /= health.cells or 1
        rows.append((load_a, history.span_h, first_v, *rate.times(1e6 * first_v)))
    rates = [f"rate_uv_per_h_per_{per}", "rate_low", "rate_high"]
    return pd.DataFrame(sorted(rows), columns=["current_a", "operating_h", f"first_v_per_{per}", *rates])


def _at_first_conditions_v(load: pd.DataFrame, health: Indicator) -> FloatArray:
    """Conditions are corrected as they act at the rated load. Their changes show how this load differs."""
    rated_v = 1 + np.interp(load.time_h, health.hourly.time_h, health.hourly.rplr)
    changes = (
        pd.DataFrame({"gap": np.log(load.voltage_v / rated_v), "conditions": load.conditions}).diff(DAY).cov()
    )
    share = np.nan_to_num(changes.gap.conditions / (changes.conditions.conditions + LEAST_CHANGE**2))
    return load.voltage_v.to_numpy() * np.exp(-share * load.conditions.to_numpy())


def hydrogen(loss_percent: float, lives: Sequence[RemainingLife], health: Indicator) -> pd.DataFrame:
    """Faraday's law: a kWh takes M·3.6 MJ / (2·F·V) of hydrogen, where V is a cell's voltage."""
    to_come = {f"at {life.loss_percent:g} % loss": life.loss_percent for life in lives if life.median_h != 0}
    losses = pd.Series({"new": 0.0, "now": loss_percent, **to_come})
    cell_v = health.reference_voltage_v / (health.cells or np.nan) * (1 - losses / 100)
    table = {
        "loss_percent": losses,
        "voltage_v_per_cell": cell_v,
        "hydrogen_g_per_kwh": HYDROGEN_G_PER_MOL * J_PER_KWH / (2 * FARADAY_C_PER_MOL * cell_v),
        "more_than_new_percent": 100 * losses / (100 - losses),
    }
    return pd.DataFrame(table).reset_index(names="state")


def target_chances(
    measured: History,
    forecast_at: Callable[[FloatArray], Forecast],
    losses_percent: Sequence[float],
    hold_h: float,
    target_h: float | None,
) -> pd.DataFrame:
    """For each loss, the share of the paths on which life lasts to an age of `target_h`, if there is one."""
    columns, rows = ["loss_percent", "target_h", "chance"], []
    if target_h is None:
        return pd.DataFrame(columns=columns)
    known = measured.until(measured.time_h[-1] + 0.5)  # life may have ended since the last usable hour
    then = known.until(np.clip(target_h + hold_h, known.time_h[0] + 1, known.origin_h))
    forecast = forecast_at(known.stretches_h(max(target_h - known.origin_h, 1), hold_h, EVERY_HOUR_H))
    for loss in losses_percent:
        ends_h = known.origin_h + life_samples_h(known, forecast.time_h, forecast.smooth, loss, hold_h)
        ended_before = already_reached(known, loss, hold_h) and already_reached(then, loss, hold_h)
        rows.append((loss, target_h, 0.0 if ended_before else np.mean(ends_h >= target_h)))
    return pd.DataFrame(rows, columns=columns)


def cells(health: Indicator) -> pd.DataFrame:
    """Each cell beside the median cell. A failing one's fall counts from where a bent line fits it best."""
    rows, failing = [], health.failing_cells
    for name, offset_v in health.cell_offsets_v.items():
        known, cell = offset_v.notna().to_numpy(), cell_number(str(name))
        if known.sum() <= END_VALUES:
            continue
        hourly, below_v = health.hourly[known], -offset_v.to_numpy()[known]
        shares = ONSETS if cell in failing else ONSETS[:1]
        onsets = hourly.iloc[(shares * (len(hourly) - 1)).astype(int)]
        fits = [
            np.polyfit((hourly.operating_h - onset_h).clip(lower=0), below_v, 1, full=True)
            for onset_h in onsets.operating_h
        ]
        best = np.argmin([misfit.sum() for _, misfit, *_ in fits])
        last_day = hourly.operating_h > hourly.operating_h.iloc[-1] - DAY
        below_mv, fall_uv_per_h = 1e3 * np.median(below_v[last_day]), 1e6 * fits[best][0][0]
        rows.append((cell, cell in failing, below_mv, fall_uv_per_h, onsets.time_h.iloc[best] - 0.5))
    table = pd.DataFrame(rows, columns=["cell", "failing", "below_median_mv", "fall_uv_per_h", "since_h"])
    return table.sort_values(["failing", "below_median_mv"], ascending=False, ignore_index=True)


def stops_not_shown_h(history: History) -> FloatArray:
    """The given past stops at which the log neither pauses nor rises as it does after a stop."""
    stops_h, time_h = np.array(history.stops_h or ()), history.time_h
    past_h = stops_h[(stops_h > time_h[0]) & (stops_h < time_h[-1] - 1)]
    pauses = np.abs(np.subtract.outer(past_h, history.starts_h)) <= SAME_STOP_H
    return past_h[~(pauses.any(axis=1) | recovers_at(time_h, history.rplr, past_h))]
