import pandas as pd

from pemlife.logs.simulate_bench import AREA_CM2, simulate_chp


def test_records_have_the_papers_lengths_and_are_seeded():
    assert [simulate_chp(n).truth["time_h"].max() for n in (1, 2, 3)] == [381.5, 499.5, 399.5]
    pd.testing.assert_frame_equal(simulate_chp(1, seed=4).log, simulate_chp(1, seed=4).log)
    assert not simulate_chp(1, seed=4).truth.equals(simulate_chp(1, seed=5).truth)


def test_experiment_1_has_the_papers_stages():
    log = simulate_chp(1).log
    stage = pd.cut(log["time_h"], [0, 25, 125, 225, 250, 375, 382], right=False)
    density = (log["current_a"] / AREA_CM2).round(2).groupby(stage, observed=True)
    common = [
        sorted(shares.index[shares > 0.1]) for shares in (d.value_counts(normalize=True) for _, d in density)
    ]
    assert common == [[0.36], [0.45], [0.23, 0.45], [0.23], [0, 0.23], [0.23]]
