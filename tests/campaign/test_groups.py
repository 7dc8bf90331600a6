from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from pemlife.campaign.groups import difference, life_difference, stacks_needed
from pemlife.forecast.ageing import Interval
from pemlife.report.compare import difference_sentence, life_sentences


def between(first, second, error=0.01):
    groups = [
        [Interval(rate, rate - 1.645 * error, rate + 1.645 * error) for rate in g] for g in (first, second)
    ]
    return difference(("A", "B"), *groups)


def test_sharp_rates_give_scipys_interval():
    first, second = [20.2, 19.8, 21.1], [26.2, 24.9, 26.8, 23.0]
    theirs = stats.ttest_ind(second, first).confidence_interval(0.9)
    assert between(first, second).rate_uv_per_h_per_cell[1:] == pytest.approx(theirs)


@pytest.mark.parametrize(("scatter", "error"), [(0.15, 0.2), (0.1, 1.0), (0.03, 1.5)])
def test_the_interval_holds_the_true_difference_nine_times_in_ten(scatter, error):
    rng, held = np.random.default_rng(0), 0
    for _ in range(500):
        means = rng.uniform(15, 30, 2)
        groups = [rng.normal(mean, np.hypot(scatter * mean, error), rng.integers(2, 7)) for mean in means]
        _, low, high = between(*groups, error).rate_uv_per_h_per_cell
        held += low <= means[1] - means[0] <= high
    assert 0.85 <= held / 500 <= 0.95


def test_the_stacks_needed_settle_it_four_times_in_five():
    count = stacks_needed(3.0, 3.0)
    first, second = np.random.default_rng(0).normal([[[20]], [[23]]], 3, (2, 4000, count))
    assert np.mean(stats.ttest_ind(second, first, axis=1).pvalue < 0.1) == pytest.approx(0.82, abs=0.03)


def test_scatter_or_rough_rates_leave_a_difference_open():
    scattered, rough = between([16, 20, 24], [20, 24, 28]), between([20, 20.1], [24, 24.1], error=10)
    assert not scattered.settled and not rough.settled
    assert scattered.stacks_needed > 3 and between([16, 20, 24], [16, 20, 24.1]).stacks_needed is None


def test_lone_stacks_make_no_sure_difference():
    lone = between([20], [26])
    assert lone.scatter_assumed and not lone.settled
    assert not between([20], [22, 26, 30]).settled


def test_a_slower_group_reads_without_minus_signs():
    sentence = difference_sentence(between([26, 25, 27], [20, 19, 21]))
    assert sentence == "B ages 6.0 µV/h per cell slower than A (90 % range 4.3 to 7.7)."


def lives(*groups):
    return [[Interval(life_h, 0.7 * life_h, 1.4 * life_h) for life_h in group] for group in groups]


def said(life):
    return " ".join(life_sentences(replace(between([20] * 3, [20] * 3), life=life), "a loss of 10 %"))


def test_the_order_of_the_groups_changes_only_the_sign():
    groups = lives([3000, 3300, 2800], [2000, 2100])
    one, other = life_difference(groups, groups), life_difference(groups[::-1], groups[::-1])
    assert one.settled and one.operating_h == pytest.approx(-other.operating_h)
    assert one.operating_h.median == pytest.approx(np.diff(one.lives_operating_h)[0])
    assert said(one).startswith("A lasts about 977 operating hours longer than B")


def test_an_open_difference_of_life_says_what_would_settle_it():
    groups, close = lives([1600, 2000, 2400], [2000, 2400, 2800]), lives([1600, 2400], [1600, 2410])
    life = life_difference(groups, groups)
    assert not life.settled and f"{life.stacks_needed - 3} more of A" in said(life)
    assert "more than 100 stacks" in said(life_difference(close, close))


def test_a_collapse_after_the_equal_age_unsettles_the_early_winner():
    early = lives([2000, 2050, 2100], [4000, 4100, 4200])
    life = life_difference(lives([2000, 2050, 2100], [1200, 1250, 1300]), early)
    assert life_difference(early, early).settled and not life.settled
    assert "run the shorter tests further" in said(life)
