import numpy as np
import pytest
from scipy.stats import norm

from pemlife.metrics import crps, mape, rmse


def test_rmse_and_mape_worked_by_hand():
    assert rmse([1, 2], [4, 6]) == pytest.approx(np.sqrt(12.5))
    assert mape([0, 2, -4], [1, 3, -3]) == pytest.approx((1 / 2 + 1 / 4) / 2)


def test_crps_matches_the_closed_form_for_a_normal_forecast():
    measured = np.array([-1.0, 0.0, 2.5])
    samples = np.tile(norm.ppf((np.arange(2000) + 0.5) / 2000)[::-1, None], 3)
    expected = measured * (2 * norm.cdf(measured) - 1) + 2 * norm.pdf(measured) - 1 / np.sqrt(np.pi)
    assert crps(measured, samples) == pytest.approx(expected, abs=1e-3)
