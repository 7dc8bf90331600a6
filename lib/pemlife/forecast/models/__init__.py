"""Every forecaster behind one call: fit on a history, then ask for a horizon."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from pemlife.core import FloatArray, InputError, Profile, check_profile
from pemlife.forecast.history import NETWORK_HOURS, History
from pemlife.forecast.models import baselines
from pemlife.forecast.models.point import TRIAL_SHARES, Function, FunctionModel
from pemlife.forecast.models.recovery import RecoveryModel, fit_recovery

DEFAULT = "recovery"
BASELINES = ("last-value", "drift")  # skill is measured against these
LINES = ("line", "line-half", "line-quarter")
SIMPLE: dict[str, Function] = {
    "last-value": baselines.last_value,
    "drift": baselines.drift,
    "line": baselines.line,
    "line-half": partial(baselines.line, share=0.5),
    "line-quarter": partial(baselines.line, share=0.25),
    "root-regression": baselines.root_regression,
}
RESERVOIRS = ("esn", "triesn", "v-triesn", "c-triesn", "cv-triesn")
NETWORKS = ("lstm", "transformer")
MODELS = (DEFAULT, *SIMPLE, *RESERVOIRS, *NETWORKS)

Model = str | Function
Models = Sequence[Model] | Mapping[str, Model]


def check_model(name: str) -> None:
    """Refuse a model that does not exist."""
    if name not in MODELS:
        raise InputError(f"There is no forecast model {name!r}. Choose from {', '.join(MODELS)}.")


def named_models(models: Models) -> dict[str, Model]:
    """Each model under its name. A function in a list goes by its own."""
    if isinstance(models, Mapping):
        named = dict(models)
    else:
        listed = [models] if isinstance(models, str) or callable(models) else list(dict.fromkeys(models))
        named = {getattr(model, "__name__", str(model)): model for model in listed}
        if len(named) < len(listed):
            raise InputError('Two models have the same name. Name them, as in {"mine": function}.')
    for model in named.values():
        if not callable(model):
            check_model(model)
    return named


def minimum_hours(name: str) -> int:
    """The fewest hourly values from which a model gives a forecast with its band."""
    return round(NETWORK_HOURS / min(TRIAL_SHARES)) if name in RESERVOIRS + NETWORKS else 24


def fit(
    model: Model, history: History, profile: Profile = "quick", seed: int = 0
) -> RecoveryModel | FunctionModel:
    """Fit a model. Filtering, scaling, decomposition and tuning all happen here, on the history alone.

    `model` is a name, or a `function(past, time_h)` that gives RPLR at those times, or rows of paths.
    The result has `forecast(horizon_h)`, with paths, and `predict(horizon_h)`, the curve alone.
    """
    check_profile(profile)
    if callable(model):
        history.require(minimum_hours(DEFAULT), "given")
        return FunctionModel(history, model, model, seed)
    check_model(model)
    history.require(minimum_hours(model), model)
    if model == DEFAULT:
        return fit_recovery(history, seed)
    if model in SIMPLE:
        return FunctionModel(history, SIMPLE[model], SIMPLE[model], seed)
    return FunctionModel(history, _trained(model, history, profile, seed), partial(_trial, model, seed), seed)


def _trained(name: str, history: History, profile: Profile, seed: int) -> Function:
    """One of the first paper's models. numba and torch take seconds to import, so each loads only here."""
    if name in RESERVOIRS:
        from pemlife.forecast.models.triesn import fit_triesn

        predict = fit_triesn(history.regular(), name, profile, seed).predict
    else:
        from pemlife.forecast.models.comparators import fit_comparator

        predict = fit_comparator(history.regular(), name, profile, seed).predict

    def at_times(past: History, time_h: FloatArray) -> FloatArray:
        steps = np.maximum(np.round(time_h - past.time_h[-1]).astype(int), 1)  # from the last value
        return predict(int(steps[-1]))[steps - 1]

    return at_times


def _trial(name: str, seed: int, past: History, time_h: FloatArray) -> ArrayLike:
    return _trained(name, past, "quick", seed)(past, time_h)
