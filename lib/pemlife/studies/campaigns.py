"""How often a comparison of two groups is right: on simulated campaigns, and on real battery cells."""

from collections.abc import Sequence
from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd

from pemlife.campaign.comparison import compare
from pemlife.campaign.groups import difference
from pemlife.forecast.ageing import Interval
from pemlife.forecast.history import History
from pemlife.forecast.models.recovery import fit_recovery
from pemlife.logs.simulate import constant_load_log, simulate_life
from pemlife.parallel import parallel_map
from pemlife.studies.lives import CREDIT, battery_capacities
from pemlife.studies.recorded import Recording

TEST_H = 1000
CELL_UV = 0.65e6
CYCLE_H = 10  # the operating hours that stand for one cycle of a battery cell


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


def _verdict(logs: dict[str, pd.DataFrame], true_h: float) -> dict[str, float]:
    """What `compare` says of the logs named A… and B…, where B truly lasts `true_h` longer."""
    result = compare(logs, {"A": "A*", "B": "B*"}, loss_percent=10, workers=1)
    (pair,) = result.differences
    assert pair.life is not None
    rates = result.table().groupby("group").rate_percent_per_kh.mean()
    return {"true": true_h, **pair.life.operating_h._asdict(), "by_rate": rates["A"] - rates["B"]}


def _designs(seed: int) -> dict[str, float | str]:
    rng = np.random.default_rng([seed, 6])
    shape = str(rng.choice(["linear", "slowing", "accelerating"]))
    equal, scatter, count = seed % 2 == 0, rng.uniform(0.03, 0.2), int(rng.integers(2, 6))
    lives_h = rng.uniform(2000, 4000) * rng.permutation([1, 1 if equal else rng.uniform(1.1, 1.6)])
    logs = {}
    for group, life_h, test_h in zip("AB", lives_h, rng.choice([500, 1000, 1500], 2), strict=True):
        for number, own_h in enumerate(life_h * rng.lognormal(0, scatter, count)):
            life = simulate_life(int(rng.integers(2**31)), own_h, shape=shape)
            logs[f"{group}{number}"] = constant_load_log(life)[:test_h]
    case = "simulated, equal designs" if equal else "simulated, unequal designs"
    return {"case": case, **_verdict(logs, np.diff(lives_h)[0])}


def design_study(seeds: Sequence[int]) -> pd.DataFrame:
    """Two designs of 2 to 5 stacks, tested for 500 to 1,500 h. At even seeds they are the same."""
    return pd.DataFrame(parallel_map(_designs, seeds, "campaigns"))


def battery_groups() -> dict[str, list[tuple[pd.DataFrame, float]]]:
    """The cells of each kind that was tested alike: a log, and the age at which 10 % was lost for good."""
    groups: dict[str, list[tuple[pd.DataFrame, float]]] = {}
    for name, capacity in battery_capacities().items():
        if kind := name.rpartition("_")[0]:
            left, time_h = capacity / capacity[0], CYCLE_H * np.arange(len(capacity)) + 0.5
            smooth = pd.Series(left).rolling(9, center=True, min_periods=1).median()
            log = pd.DataFrame({"time_h": time_h, "current_a": 70.0, "voltage_v": 3.3 * left})
            groups.setdefault(kind, []).append((log, time_h[smooth > 0.9][-1] + CYCLE_H))
    return groups


def battery_designs() -> pd.DataFrame:
    """Each pair of kinds, tested to half of the shorter life, and again with one tested to 90 % of it."""
    rows = []
    for pair in combinations(battery_groups().values(), 2):
        lives_h = [np.exp(np.mean([np.log(end_h) for _, end_h in cells])) for cells in pair]
        for case, shares in {"battery cells": (0.5, 0.5), "battery cells, unequal tests": (0.5, 0.9)}.items():
            logs = {
                f"{group}{number}": log[log.time_h < share * min(lives_h)]
                for group, cells, share in zip("AB", pair, shares, strict=True)
                for number, (log, _) in enumerate(cells)
            }
            rows.append({"case": case, **_verdict(logs, lives_h[1] - lives_h[0])})
    return pd.DataFrame(rows)


def verdict_scores(verdicts: pd.DataFrame) -> pd.DataFrame:
    """Percentages for each case. The baseline names the group whose whole tests have the lower rate."""
    settled, true = (verdicts.low > 0) | (verdicts.high < 0), np.sign(verdicts.true)
    scores = {
        "settled, and right": settled & (np.sign(verdicts["median"]) == true),
        "settled, and wrong": settled & (np.sign(verdicts["median"]) != true),
        "the hours' range holds": verdicts.true.between(verdicts.low, verdicts.high),
        "names the right one": (np.sign(verdicts["median"]) == true).where(true != 0),
        "the lower rate does": (np.sign(verdicts.by_rate) == true).where(true != 0),
    }
    return 100 * pd.DataFrame(scores, dtype=float).groupby(verdicts.case, sort=False).mean()


RECORDINGS = (
    Recording("simulated-designs", "Which simulated design lasts longer.", partial(design_study, range(200))),
    Recording("battery-designs", f"Which kind of cell lasts longer. {CREDIT}", battery_designs),
    Recording(
        "simulated-campaigns",
        "The difference between two groups of simulated stacks.",
        partial(campaign_study, range(500)),
    ),
)
