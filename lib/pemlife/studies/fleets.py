"""How well `fleet` ranks stacks and counts spares: on simulated fleets, and on real battery cells."""

from collections.abc import Sequence
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from scipy import stats

from pemlife.campaign.fleet import Fleet, fleet
from pemlife.campaign.stacks import Stack
from pemlife.logs.simulate_fleet import simulate_fleet
from pemlife.parallel import parallel_map
from pemlife.studies.campaigns import battery_groups
from pemlife.studies.lives import CREDIT, LOSS, WORST_RATIO
from pemlife.studies.recorded import Recording

YOUNG = (0.03, 0.25)  # shares of its life, between which a stack counts as young
FRESH_SEEDS = range(1000, 1100)  # the method was developed on seeds below these

answer = partial(fleet, with_changes=False, workers=1)


def _line_left_h(stack: Stack) -> float:
    """Hours left by a least-squares line through the history."""
    slope, level = np.polyfit(stack.measured.time_h, stack.measured.rplr, 1)
    return (-LOSS - level) / slope - stack.operating_h if slope < 0 else np.inf


def _weibull_b10_h(result: Fleet) -> float:
    """B10 by scipy's Weibull fit, in which a running stack only tells that it has lasted so far."""
    ages_h = np.array([each.end_h.median if each.ended else each.operating_h for each in result.stacks])
    running = np.array([not each.ended for each in result.stacks])
    if running.all():
        return np.nan
    data = stats.CensoredData.right_censored(ages_h, running)
    return float(stats.weibull_min(*stats.weibull_min.fit(data, 3, floc=0, scale=ages_h.max())).ppf(0.1))


def _scores(result: Fleet, true_left: pd.Series, b10_h: float) -> dict[str, float]:
    """Among the units in `true_left`, the rank of the one that truly ends first; and B10 over the truth."""
    units, first = [unit for unit in result.units if unit.name in true_left], true_left.idxmin()
    stacks = {unit.name: unit.stack for unit in units if unit.stack}
    by_line = sorted(stacks, key=lambda name: _line_left_h(stacks[name]) / stacks[name].timeline.weekly_h)
    return {
        "rank": [*(unit.name for unit in units), first].index(first) + 1,
        "rank_by_line": [*by_line, first].index(first) + 1,
        **{f"b10_{end}": age_h / b10_h for end, age_h in result.b10_operating_h._asdict().items()},
        "b10_weibull": _weibull_b10_h(result) / b10_h,
    }


def _error(left_h: Sequence[float], true_h: Sequence[float]) -> float:
    """The mean size of the logarithm of life over truth."""
    ratios = np.clip(np.divide(left_h, true_h), 1 / WORST_RATIO, WORST_RATIO)
    return float(np.abs(np.log(ratios)).mean()) if len(ratios) else np.nan


def _simulated(seed: int) -> dict[str, float]:
    simulated = simulate_fleet(seed)
    logs, truth = simulated.logs, simulated.truth
    result = answer(logs)
    lived = truth.operating_h / (truth.operating_h + truth.left_h)
    young = [unit for unit in result.units if unit.stack and YOUNG[0] < lived[unit.name] < YOUNG[1]]
    alone = [answer({unit.name: logs[unit.name].groupby("Serial").get_group(unit.serial)}) for unit in young]
    true_h = [truth.left_h[unit.name] for unit in young]
    return {
        "seed": seed,
        **_scores(result, truth.days_left, simulated.b10_h),
        "spares_true": truth.spares.sum(),
        **{f"spares_{end}": count for end, count in result.spares._asdict().items()},
        "young": len(young),
        "young_error": _error([unit.left_h.median for unit in young], true_h),
        "young_error_alone": _error([each.units[0].left_h.median for each in alone], true_h),
    }


def fleet_study(seeds: Sequence[int]) -> pd.DataFrame:
    """A row for each simulated fleet of 20."""
    return pd.DataFrame(parallel_map(_simulated, seeds, "fleets"))


def battery_fleets() -> pd.DataFrame:
    """Each kind of real cell as a fleet, seen to random ages, where two cells or more are still running.

    The true B10 is that of a log-normal fit to the kind's true lives.
    """
    rng, rows = np.random.default_rng(0), []
    for (kind, cells), _ in product(battery_groups().items(), range(20)):
        lives_h = np.array([end_h for _, end_h in cells])
        ages_h = rng.uniform(0.4, 1.3, len(cells)) * np.median(lives_h)
        logs = {str(n): log[log.time_h < ages_h[n]] for n, (log, _) in enumerate(cells)}
        left_h = pd.Series(lives_h - ages_h, list(logs))
        if sum(left_h > 0) >= 2:
            b10_h = stats.lognorm(*stats.lognorm.fit(lives_h, floc=0)).ppf(0.1)
            scores = _scores(answer(logs), left_h[left_h > 0], b10_h)
            rows.append({"kind": kind, "running": sum(left_h > 0), **scores})
    return pd.DataFrame(rows)


def fleet_scores(fleets: pd.DataFrame) -> pd.DataFrame:
    """Each score of a study beside its baseline's. A factor is how many times too large or too small."""

    def factor(ratios: pd.Series) -> float:
        return float(np.exp(np.abs(np.log(ratios)).mean()))

    fitted = fleets[fleets.b10_weibull.notna()]
    ranks = fleets[["rank", "rank_by_line"]]
    b10_holds = (fleets.b10_low <= 1) & (fleets.b10_high >= 1)
    rows = {
        "the first to end is ranked first (%)": [*(100 * (ranks == 1).mean()), "a line"],
        "B10, factor": [factor(fitted.b10_median), factor(fitted.b10_weibull), "a Weibull fit"],
        "B10, the range holds (%)": [100 * b10_holds.mean(), np.nan, ""],
    }
    if "young" in fleets:
        young = fleets[fleets.young > 0]
        errors = np.average(young[["young_error", "young_error_alone"]], axis=0, weights=young.young)
        spares_hold = fleets.spares_true.between(fleets.spares_low, fleets.spares_high)
        rows["the first to end is among the first three (%)"] = [*(100 * (ranks <= 3).mean()), "a line"]
        rows["spares, the range holds (%)"] = [100 * spares_hold.mean(), np.nan, ""]
        rows["a young stack's life, mean error (%)"] = [*(100 * errors), "the stack alone"]
    return pd.DataFrame.from_dict(rows, "index", columns=["fleet", "baseline", "which is"])


RECORDINGS = (
    Recording("simulated-fleets", "Simulated fleets of 20 units.", partial(fleet_study, FRESH_SEEDS)),
    Recording("battery-fleets", f"Kinds of cell as fleets. {CREDIT}", battery_fleets),
)
