"""The terms of the regression, and what physics says of each before the log speaks."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from pemlife.core import FloatArray
from pemlife.health.causes import CELL_MV, COOLANT_INLET, OWN_TEMPERATURE, WEATHER, Cause
from pemlife.health.changes import Change, find_changes, swings
from pemlife.health.curve import curve_terms
from pemlife.health.hours import NOTABLE_EFFECT, Hours
from pemlife.health.recoveries import find_recoveries_h, merged_stops_h
from pemlife.health.robust import (
    DAY,
    LEAST_NOISE,
    SEVERAL,
    Estimate,
    running_median,
    steady_slope,
    white_noise,
)
from pemlife.health.routine import FADING_H, fading_terms
from pemlife.health.sensors import without_own_heat
from pemlife.health.tally import LOAD_CHANGE

SAME_LOAD = 0.005  # closer currents say nothing of the curve: the sensor's noise and drift are as large
# The least, the typical and the most of each term of ln V0. Together, 1 % less load gives 0.1 to 0.42 %.
CURVE_PRIOR = ((-0.07, -0.05, -0.03), (-0.37, -0.15, -0.055), *[(-0.1, 0, 0.1)] * 3)
SMALL_PRIOR = (-0.03, 0, 0.03)  # of ln V: a recovery, an hour's loss, or what a given curve is off by
SPARED = 0.3  # typically, this share of a loss grows in proportion to the current

CURVE = list(curve_terms(np.ones(1)))
LOAD = [*CURVE, "spared"]
ROUTINE = ["rate", *(f"recovery {fading_h} h" for fading_h in FADING_H)]


@dataclass(frozen=True)
class Model:
    """What is fitted: each reading's `log_v` and `load_terms`, and every term's `hourly` values.

    `priors` has each term's `least`, `typical` and `most`, its sensor's `noise`, and whether it `swings`
    both ways. `starts` are the hours that open a run, and `changes` those of the load and the sensors.
    """

    hours: Hours
    log_v: FloatArray
    load_terms: FloatArray
    hourly: pd.DataFrame
    priors: pd.DataFrame
    starts: np.ndarray
    changes: tuple[Change, ...] = ()

    @property
    def age_h(self) -> FloatArray:
        return self.hourly["rate"].to_numpy()

    @cached_property
    def hourly_v(self) -> FloatArray:
        return self.hours.mean(self.log_v)

    @cached_property
    def corrections(self) -> FloatArray:
        """The hourly terms, with zeros for those of the stack's routine."""
        return self.hourly.to_numpy() * ~self.priors.index.isin(ROUTINE)

    @cached_property
    def prior(self) -> Estimate:
        """A normal distribution with each term's least and most two standard deviations from its mean."""
        least, most = self.priors["least"].to_numpy(), self.priors["most"].to_numpy()
        return Estimate((least + most) / 2, np.diag(((most - least) / 4) ** 2))

    def typically(self, estimate: Estimate) -> Estimate:
        """The estimate that a prior around the typical effects gives, in place of the ranges' middles."""
        pull = (self.priors["typical"].to_numpy() - self.prior.mean) / np.diag(self.prior.covariance)
        return replace(estimate, mean=estimate.mean + estimate.covariance @ pull)


def model_of_the_load(hours: Hours, log_v: FloatArray, with_curve: bool) -> Model:
    """The terms of the load and of the stack's routine."""
    age_h = hours.age_h - hours.age_h[0]
    load_terms = np.column_stack([hours.curve_terms, age_h[hours.number] * (1 - hours.load)])
    hourly = np.column_stack([hours.mean(load_terms), age_h, fading_terms(age_h, age_h[hours.logged_starts])])
    priors = pd.DataFrame([SMALL_PRIOR], [*LOAD, *ROUTINE], ["least", "typical", "most"], float)
    if not with_curve:
        priors.loc[CURVE] = CURVE_PRIOR
    moves = np.diff(hours.log_load)
    comes_and_goes = min(np.sum(moves > LOAD_CHANGE), np.sum(moves < -LOAD_CHANGE)) >= SEVERAL
    priors["noise"] = 0.0
    priors["swings"] = hours.load_swings or (comes_and_goes and not hours.holds_power)
    priors.loc[["spared", *ROUTINE], "swings"] = True
    return Model(
        hours, log_v, load_terms, pd.DataFrame(hourly, columns=priors.index), priors, hours.logged_starts
    )


def with_routine(model: Model, level: FloatArray) -> Model:
    """Add the starts that only `level`, the hourly ln V at one load, shows. Its rate bounds "spared"."""
    age_h, hourly, priors = model.age_h, model.hourly.copy(), model.priors.copy()
    # Where the curve is not yet fitted, that rate is the usual load's and not the rated one's.
    usual_load = 1 if model.hours.load_swings else min(np.exp(np.median(model.hours.log_load)), 1)
    loss_per_h = max(-steady_slope(age_h, level), LEAST_NOISE / 10) / max(usual_load, 1 / 2)
    priors.loc["spared", ["least", "typical", "most"]] = 0, SPARED * loss_per_h, loss_per_h
    moves = np.diff(level, prepend=level[0])
    for change in model.changes:  # its own step would hide a recovery close by
        moves[change.at - 1 : change.at + 1] = 0
    level = np.cumsum(moves)
    starts_h = merged_stops_h(age_h[model.starts], find_recoveries_h(age_h + 0.5, level))
    starts = np.unique(np.searchsorted(age_h, starts_h - 1e-6).clip(max=len(age_h) - 1))
    hourly[ROUTINE[1:]] = fading_terms(age_h, age_h[starts])
    return replace(model, hourly=hourly, priors=priors, starts=starts)


def with_sensors(
    model: Model, sensors: dict[str, FloatArray], causes: dict[str, Cause], same_load: float
) -> Model:
    """Add a term for each sensor that moves, and find the one-off changes."""
    least = {name: NOTABLE_EFFECT / 2 / cause.size for name, cause in causes.items()}
    moving = [name for name in causes if np.ptp(running_median(sensors[name], 3)) > 2 * least[name]]
    # The weather counts only as far as its swings show it.
    series = [(sensors[name], least[name]) for name in moving if causes[name] is not WEATHER]
    changes = find_changes([(model.hours.log_load, same_load), *series], model.hours.day)
    hourly, priors = model.hourly.copy(), model.priors.copy()
    for name in moving:
        cause, values = causes[name], sensors[name]
        if cause is OWN_TEMPERATURE:
            values = without_own_heat(values, model.age_h, [change.at for change in changes])
            if np.median(values[-DAY:]) < np.median(values[:DAY]) - least[name]:  # no loss can have cooled it
                cause = replace(cause, typical_mv=COOLANT_INLET.typical_mv)
        hourly[name] = values - np.median(values[:DAY])
        prior = np.array([cause.least_mv, cause.typical_mv, cause.most_mv]) / CELL_MV
        priors.loc[name] = *prior, white_noise(values), swings(values, model.hours.lags, 2 * least[name])
    return replace(model, hourly=hourly, priors=priors.astype({"swings": bool}), changes=tuple(changes))
