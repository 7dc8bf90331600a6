"""How often the interval of a difference between groups holds the truth, on simulated campaigns."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from pemlife.campaign.groups import difference
from pemlife.forecast.ageing import Interval
from pemlife.forecast.history import History
from pemlife.forecast.models.recovery import fit_recovery
from pemlife.logs.simulate import simulate_life
from pemlife.parallel import parallel_map
from pemlife.studies.recorded import Recording

TEST_H = 1000
CELL_UV = 0.65e6


def _measured_rate(seed: int, true_uv_per_h: float) -> Interval:
    """The whole test's rate of a stack with recoveries, dips and noise of its own, and no list of stops."""
    life = simulate_life(seed, TEST_H, true_uv_per_h * TEST_H / CELL_UV, "linear", span=1)
    return Interval.of(CELL_UV * fit_recovery(History(life.time_h, life.rplr, TEST_H)).mean_rate_per_h())


def _campaign(seed: int) -> dict[str, float]:
    rng = np.random.default_rng([seed, 5])
    means, scatter, count = rng.uniform(15, 35, 2), rng.uniform(0.03, 0.2), int(rng.integers(2, 7))
    true_rates = means[:, None] * rng.lognormal(-(scatter**2) / 2, scatter, (2, count))
    groups = [[_measured_rate(int(rng.integers(2**31)), rate) for rate in group] for group in true_rates]
    found = difference(("A", "B"), *groups).rate_uv_per_h_per_cell
    # The naive interval trusts each stack's own, and takes no account of the scatter between stacks.
    naive = np.sqrt(sum(((rate.high - rate.low) / 2) ** 2 for group in groups for rate in group)) / count
    return {
        "seed": seed,
        "stacks": count,
        "true": means[1] - means[0],
        "found": found.median,
        "half_width": found.high - found.median,
        "naive_half_width": naive,
    }


def campaign_study(seeds: Sequence[int]) -> pd.DataFrame:
    """A row for each campaign of two groups, in µV/h per cell. Its stacks' rates scatter by 3 to 20 %."""
    return pd.DataFrame(parallel_map(_campaign, seeds, "campaigns"))


def coverage(campaigns: pd.DataFrame) -> pd.DataFrame:
    """The percentage of campaigns whose interval held the truth, by stacks a group and over all."""
    error = (campaigns.found - campaigns.true).abs()
    held = pd.DataFrame({"with the scatter": campaigns.half_width, "without it": campaigns.naive_half_width})
    held = 100 * held.ge(error, axis=0)
    table = held.groupby(campaigns.stacks.astype(str).rename("stacks a group")).mean()
    table.loc["all"] = held.mean()
    return table


RECORDINGS = (
    Recording(
        "simulated-campaigns",
        "The difference between two groups of simulated stacks.",
        partial(campaign_study, range(500)),
    ),
)
