"""Every forecaster by name, behind one call: fit on a history, then ask for a horizon."""

from functools import partial

from pemlife.core import InputError, Profile, check_profile
from pemlife.forecast.history import History
from pemlife.forecast.models.baselines import fit_drift, fit_last_value
from pemlife.forecast.models.point import TRIAL_SHARES, Fitter, PointModel
from pemlife.forecast.models.recovery import RecoveryModel, fit_recovery

DEFAULT = "recovery"
BASELINES = ("last-value", "drift")
RESERVOIRS = ("esn", "triesn", "v-triesn", "c-triesn", "cv-triesn")
NETWORKS = ("lstm", "transformer")
MODELS = (DEFAULT, *BASELINES, *RESERVOIRS, *NETWORKS)


def check_model(name: str) -> None:
    """Refuse a model that does not exist."""
    if name not in MODELS:
        raise InputError(f"There is no forecast model {name!r}. Choose from {', '.join(MODELS)}.")


def minimum_hours(name: str) -> int:
    """The fewest hourly values from which a model gives a forecast with its band."""
    if name in (DEFAULT, *BASELINES):
        return 24
    from pemlife.forecast.models.triesn import MINIMUM_HOURS

    return round(MINIMUM_HOURS / min(TRIAL_SHARES))


def _fitter(name: str, profile: Profile, seed: int) -> Fitter:
    # numba and torch take seconds to import, so each loads only for a model that needs it.
    if name in RESERVOIRS:
        from pemlife.forecast.models.triesn import fit_triesn

        return partial(fit_triesn, variant=name, profile=profile, seed=seed)
    if name in NETWORKS:
        from pemlife.forecast.models.comparators import fit_comparator

        return partial(fit_comparator, kind=name, profile=profile, seed=seed)
    return fit_drift if name == "drift" else fit_last_value


def fit(name: str, history: History, profile: Profile = "quick", seed: int = 0) -> RecoveryModel | PointModel:
    """Fit a model. Filtering, scaling, decomposition and tuning all happen here, on the history alone.

    The result has `forecast(horizon_h)`, with paths, and `predict(horizon_h)`, the curve alone.
    """
    check_model(name)
    check_profile(profile)
    history.require(minimum_hours(name), name)
    if name == DEFAULT:
        return fit_recovery(history, seed)
    predictor = _fitter(name, profile, seed)(history.regular())
    return PointModel(history, predictor, _fitter(name, "quick", seed), seed)
