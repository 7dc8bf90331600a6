"""The paper's five reservoir models and its two comparators, which share one interface."""

import numpy as np
import pytest
import torch
from threadpoolctl import threadpool_limits

from pemlife.core import InputError
from pemlife.forecast.history import NETWORK_HOURS, History
from pemlife.forecast.models import fit as fit_model
from pemlife.forecast.models import triesn
from pemlife.forecast.models.comparators import KINDS, fit_comparator
from pemlife.forecast.models.triesn import BOUNDS, VARIANTS, fit_triesn
from pemlife.logs.simulate import simulate_life
from pemlife.metrics import rmse

HOURS = np.arange(5200)
LINE = -1e-4 * HOURS
NOISY = LINE + 3e-4 * np.random.default_rng(0).normal(size=len(HOURS))
SMALL = {"particles": 6, "iterations": 4, "pairs": 2}
EVERY_MODEL = pytest.mark.parametrize("name", [*VARIANTS, *KINDS])


def drift(past, steps):
    return past[-1] + np.diff(past).mean() * np.arange(1, steps + 1)


def fit(values, name, seed=0, **changes):
    return (
        fit_comparator(values, name, seed=seed)
        if name in KINDS
        else fit_triesn(values, name, seed=seed, **changes)
    )


@EVERY_MODEL
def test_a_falling_line_keeps_falling_and_no_state_is_kept(name):
    model = fit(NOISY[:200], name)
    long = model.predict(2000)
    assert np.abs(long[:100] - LINE[200:300]).max() < 0.002
    assert long[-1] == pytest.approx(LINE[2199], rel=0.05)
    np.testing.assert_array_equal(model.predict(50), long[:50])
    np.testing.assert_array_equal(model.predict(50), model.predict(100)[:50])


@EVERY_MODEL
@pytest.mark.parametrize("slope", [0, -1e-4])
def test_the_shortest_history_without_noise_goes_straight_on(name, slope):
    line = slope * np.arange(NETWORK_HOURS + 30)
    np.testing.assert_allclose(fit(line[:-30], name, **SMALL).predict(30), line[-30:], atol=1e-8)


@EVERY_MODEL
def test_a_daily_swing_is_learnt(name):
    swinging = NOISY[:448] + 0.003 * np.sin(2 * np.pi * HOURS[:448] / 24)
    past, future = swinging[:400], swinging[400:]
    assert rmse(future, fit(past, name).predict(48)) < 0.5 * rmse(future, drift(past, 48))


@pytest.mark.parametrize("name", ["cv-triesn", "lstm", "transformer"])
def test_only_the_given_seed_matters(name):
    def run(seed):
        torch.rand(3)
        return fit(NOISY[:100], name, seed, **SMALL).predict(10).tolist()

    assert run(1) == run(1) != run(2)


def test_threads_do_not_change_the_result():
    with threadpool_limits(2):
        one, two = (fit_triesn(NOISY[:200], threads=threads, **SMALL).predict(50) for threads in (1, 2))
    np.testing.assert_array_equal(one, two)


def test_a_collapse_after_the_origin_changes_nothing(monkeypatch):
    fitted = []

    def remembered(*arguments, **options):
        fitted.append(fit_triesn(*arguments, **options))
        return fitted[-1]

    monkeypatch.setattr(triesn, "fit_triesn", remembered)
    collapsed = np.where(HOURS < 200, NOISY, -0.5)
    one, other = (
        fit_model("cv-triesn", History(HOURS + 0.5, rplr, len(HOURS)).until(200))
        for rplr in (NOISY, collapsed)
    )
    np.testing.assert_array_equal(one.predict(100), other.predict(100))
    assert fitted[0].tuned().equals(fitted[1].tuned())


def test_the_swarm_is_scored_on_tails_that_its_bands_have_not_seen(monkeypatch):
    lengths, decompose = [], triesn.decompose
    monkeypatch.setattr(
        triesn, "decompose", lambda values, *rest: lengths.append(len(values)) or decompose(values, *rest)
    )
    fit_triesn(NOISY[:200], **SMALL)
    assert sorted(lengths) == [120, 160, 200]


def test_each_reservoir_is_fed_a_spread_of_three_hundredths(monkeypatch):
    """The paper's ridge is absolute, so this scale decides how much it matters."""
    spreads, closed_loop = [], triesn.closed_loop

    def watched(reservoir, signal, *rest):
        spreads.append(signal.std())
        return closed_loop(reservoir, signal, *rest)

    monkeypatch.setattr(triesn, "closed_loop", watched)
    fit_triesn(NOISY[:200], **SMALL)
    assert (min(spreads), max(spreads)) == pytest.approx((0.03, 0.03))


def test_a_comparator_trains_on_the_cpu_unless_told_otherwise(monkeypatch):
    with pytest.raises(InputError, match='device="cuda:99" does not work'):
        fit_comparator(NOISY[:60], device="cuda:99")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert np.isfinite(fit_comparator(NOISY[:60]).predict(5)).all()


def test_the_forecast_is_proportional_to_the_input():
    fraction, percent = (fit_triesn(factor * NOISY[:200], **SMALL).predict(50) for factor in (1, 100))
    np.testing.assert_allclose(percent / 100, fraction, atol=1e-7)


@pytest.mark.parametrize("variant", VARIANTS)
def test_tuned_values_keep_to_the_bounds(variant):
    tuned = fit_triesn(NOISY[:200], variant, **SMALL).tuned()
    assert len(tuned) == (1 if variant == "esn" else 3)
    assert all(tuned[name].between(*bounds).all() for name, bounds in BOUNDS.items())
    if variant in ("esn", "triesn"):
        assert tuned["weight"].sum() == pytest.approx(1)
    else:
        assert tuned["weight"]["fast"] < tuned["weight"]["medium"] < tuned["weight"]["slow"] == 1


@pytest.mark.parametrize("seed", range(10))
def test_thousands_of_hours_ahead_a_varied_life_still_falls_at_about_its_past_rate(seed):
    past = simulate_life(seed, life_h=600).rplr[:300]
    forecast = fit_triesn(past, VARIANTS[seed % 5], **SMALL).predict(5000)
    assert forecast[-1] == pytest.approx(drift(past, 5000)[-1], rel=0.3)


@pytest.mark.parametrize("fitter", [fit_triesn, fit_comparator])
def test_refusals_name_the_cause(fitter):
    with pytest.raises(InputError, match=f"at least {NETWORK_HOURS} hourly values, and there are 47"):
        fitter(NOISY[:47])
    with pytest.raises(InputError, match="nan at index 60"):
        fitter(np.where(HOURS == 60, np.nan, NOISY))
    with pytest.raises(InputError, match="must be one of"):
        fitter(NOISY, "gru")
    with pytest.raises(InputError, match="profile"):
        fitter(NOISY, profile="slow")
