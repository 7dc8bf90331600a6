"""Curves of one stack at several temperatures, pressures or humidities, fitted together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pemlife.core import FloatArray, InputError
from pemlife.metrics import rmse
from pemlife.voltage.cell import CONDITIONS, LIMITS, Cell
from pemlife.voltage.envelope import coordinates, mixture, outside
from pemlife.voltage.fit import Fit, solve
from pemlife.voltage.fit.problem import Problem, bounds
from pemlife.voltage.model import Parameters, cell_voltage_v, stack_voltage_v

LIGHTEST_SCORED = 0.04  # as a share of the highest current: below, a curve drifts more than conditions tell


@dataclass(frozen=True, repr=False)
class ConditionsFit:
    """Each curve's own fit, one set of parameters for them all, and the errors of both in mV per cell.

    `errors` has a row for each curve. `fitted_mv` is the joint model's RMSE on it. The others are for that
    curve left out: `model_mv` of the joint model, `interpolated_mv` of `stack_voltage_v` (NaN where the
    other curves do not surround it) and `no_correction_mv` of the `nearest` curve, taken as it is.
    """

    fits: dict[str, Fit]
    parameters: Parameters
    errors: pd.DataFrame

    def __repr__(self) -> str:
        return "\n".join(describe_conditions(self))

    def stack_voltage_v(self, current_a: ArrayLike, cell: Cell) -> FloatArray:
        """The voltage at a fitted condition or between them, interpolated between the curves' own fits."""
        fits = list(self.fits.values())
        cells = [fit.cell for fit in fits]
        asked, *more = coordinates(cell)
        if more:
            raise InputError("Ask for one set of conditions at a time.")
        shares = mixture(cells, asked)
        if shares is None:
            raise outside(cells, asked)
        voltages_v = [
            share * stack_voltage_v(current_a, replace(fit.cell, cells=cell.cells), fit.parameters)
            for share, fit in zip(shares, fits, strict=True)
            if share > 0
        ]
        return np.sum(voltages_v, axis=0)


def fit_conditions(
    fits: Mapping[str, Fit], seed: int = 0, span_a_cm2: tuple[float, float] | None = None
) -> ConditionsFit:
    """Fit named curves together, and leave out each in turn. Each comes as its own `fit_curve`.

    The errors are over `span_a_cm2`, by default all that the curves share but the lightest loads.
    """
    _check_one_stack(fits)
    names, own = list(fits), list(fits.values())
    curve_of_point = np.repeat(np.arange(len(own)), [len(fit.points.rows) for fit in own])
    problem = _joint_problem(own, curve_of_point)
    parameters = problem.parameters(solve(problem, seed)[1], [fit.cell for fit in own])
    lightest, heaviest = span_a_cm2 or _shared_span(own)
    rows = []
    for number, fit in enumerate(own):
        scored = (fit.points.current_a_cm2 >= lightest) & (fit.points.current_a_cm2 <= heaviest)
        if not scored.any():
            raise InputError(f"{names[number]} has no point among the currents that all curves share.")
        density, measured_v = fit.points.current_a_cm2[scored], fit.points.voltage_v[scored]
        others = {name: other for name, other in fits.items() if other is not fit}
        (place,) = coordinates(fit.cell)
        nearest = min(others, key=lambda name: np.linalg.norm(coordinates(others[name].cell) - place))

        without = replace(problem, weights=np.where(curve_of_point == number, 0.0, 1.0))
        blind_position = solve(without, seed)[1]
        model_error_v = problem.errors_v(blind_position[None])[0, curve_of_point == number][scored]

        interpolated_v = np.full_like(density, np.nan)
        if (shares := mixture([other.cell for other in others.values()], place)) is not None:
            curves_v = [cell_voltage_v(density, other.cell, other.parameters) for other in others.values()]
            interpolated_v = shares @ curves_v
        rows.append(
            {
                "fitted_mv": 1000 * rmse(measured_v, cell_voltage_v(density, fit.cell, parameters)),
                "model_mv": 1000 * rmse(0, model_error_v),
                "interpolated_mv": 1000 * rmse(measured_v, interpolated_v),
                "no_correction_mv": 1000 * rmse(measured_v, others[nearest].points.voltage_at(density)),
                "nearest": nearest,
            }
        )
    return ConditionsFit(dict(fits), parameters, pd.DataFrame(rows, index=pd.Index(names, name="curve")))


def _check_one_stack(fits: Mapping[str, Fit]) -> None:
    if len(fits) < 2:
        raise InputError("A fit across conditions needs at least two curves.")
    cells = [fit.cell for fit in fits.values()]
    for name in LIMITS:
        if name not in CONDITIONS and len({getattr(cell, name) for cell in cells}) > 1:
            raise InputError(f"The curves must be of one stack, but their cells differ in {name}.")
    if len(set(cells)) == 1:
        raise InputError(
            "The curves are all at the same conditions. Give each a cell file with its own; for curves at "
            "different ages, use `pemlife curves`."
        )


def _joint_problem(fits: Sequence[Fit], curve_of_point: np.ndarray) -> Problem:
    """All points in one row, each with the conditions of its curve."""
    conditions = {name: np.array([getattr(fit.cell, name) for fit in fits]) for name in CONDITIONS}
    cell = replace(fits[0].cell, **{name: values[curve_of_point] for name, values in conditions.items()})
    density = np.concatenate([fit.points.current_a_cm2 for fit in fits])
    measured_v = np.concatenate([fit.points.voltage_v for fit in fits])
    return Problem(cell, density, measured_v, np.ones_like(density), *bounds(cell, density))


def _shared_span(fits: Sequence[Fit]) -> tuple[float, float]:
    heaviest = 1.005 * min(fit.points.current_a_cm2[-1] for fit in fits)  # equal set points read unequal
    lightest = 0.995 * max(fit.points.current_a_cm2[0] for fit in fits)
    return max(lightest, LIGHTEST_SCORED * heaviest), heaviest


def describe_conditions(result: ConditionsFit) -> list[str]:
    """What the curves together are worth at another condition, in words."""
    errors = result.errors
    own_mv = 1000 * np.mean([fit.rmse_v for fit in result.fits.values()])
    losing = int(np.sum(errors.model_mv > errors.no_correction_mv))
    notes = [
        f"One set of parameters for all {len(errors)} curves misses them by {errors.fitted_mv.mean():.1f} mV "
        f"per cell (mean RMSE); each curve's own fit, by {own_mv:.1f} mV.",
        f"On a condition left out it misses by {errors.model_mv.mean():.1f} mV, and no correction (the "
        f"nearest other curve, as it is) by {errors.no_correction_mv.mean():.1f} mV. The model is worse than "
        f"no correction on {losing} of the {len(errors)}.",
    ]
    inside = errors.dropna()
    if len(inside):
        notes.append(
            f"The other curves surround {len(inside)} of them. There, interpolating between the curves "
            f"misses by {inside.interpolated_mv.mean():.1f} mV, the model by {inside.model_mv.mean():.1f} mV "
            f"and no correction by {inside.no_correction_mv.mean():.1f} mV."
        )
    return [*notes, "Outside the fitted conditions the voltage is not known."]
