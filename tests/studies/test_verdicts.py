import pytest

from pemlife.studies.verdicts import gain


@pytest.mark.parametrize(
    ("rival", "verdict"),
    [([1.2], "held"), ([0.7], "not held"), ([1.0], "inconclusive"), ([1.05, 2.0, 3.0], "inconclusive")],
)
def test_a_rival_inside_the_seeds_spread_is_inconclusive(rival, verdict):
    assert gain([0.8, 0.9, 1.1], rival).verdict() == verdict


def test_a_claim_of_equality_needs_every_seed_inside_its_limits():
    assert gain([99, 101], [100]).verdict((-3, 3)) == "held"
    assert gain([90, 110], [100]).verdict((-3, 3)) == "inconclusive"
    assert gain([90, 95], [100]).verdict((-3, 3)) == "not held"


def test_a_gain_prints_its_mean_and_its_range():
    assert str(gain([80, 90], [100])) == "+15.0 % (+10 to +20)"
