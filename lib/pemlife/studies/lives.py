"""The benchmark's two sets of lives: known trends under real noise, and real runs to failure.

No public fuel cell record nears its end, so the runs to failure are lithium-ion cells. Each life ends at a
loss of 10 %, and a forecast is scored on its remaining life over the true one.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product

import numpy as np
import pandas as pd

from pemlife.campaign.earlier import learn_from
from pemlife.core import FloatArray, InputError
from pemlife.forecast.history import MAX_HORIZON_H, History
from pemlife.forecast.life import HOLD_H, remaining_life
from pemlife.forecast.models import Model, Models, fit, named_models
from pemlife.health.robust import running_median
from pemlife.logs.registry import data_folder, is_fetched
from pemlife.parallel import parallel_map

CREDIT = (
    "Lithium-ion cells, not fuel cells: Saha and Goebel 2007 (NASA), Wang et al. 2024 (XJTU) and "
    "Zhu et al. 2022 (Tongji)."
)
LOSS = 0.10
EVERY_HOUR_H = 1_000  # further ahead, a model is asked for a day at a time
WORST_RATIO = 10  # a life counts as no more than this many times too long or too short

# The share of the final loss, from the share of the life and the life in hours.
TRENDS: dict[str, Callable[[FloatArray, float], FloatArray]] = {
    "steady": lambda x, life_h: x,
    "break-in": lambda x, life_h: 0.8 * x + 0.2 * (1 - np.exp(-x * life_h / 250)),
    "slowing": lambda x, life_h: x**0.6,
    "speeding up": lambda x, life_h: (x + x**2) / 2,
    "knee": lambda x, life_h: (x + 3 * np.maximum(x - 0.4, 0)) / 2.8,
}
LIVES_H = (2_000, 6_000, 18_000)
TREND_ORIGINS, KNEE_ORIGINS = (0.25, 0.5, 0.75), (0.5, 0.6, 0.75)  # shares of the life

NASA_CELLS = ("B0005", "B0006", "B0007", "B0018", "B0045", "B0046", "B0047", "B0048")
CELL_LIFE_H = 6_000
CELL_ORIGINS = (0.3, 0.5, 0.7, 0.85)
FEWEST_VALUES = 24
DIGITS = {"factor": 2, "bias": 2, "holds (%)": 0, "late (%)": 0, "span": 1}  # of `life_summary`


@dataclass(frozen=True)
class Case:
    """A history, and the hours that were truly left to a loss of 10 %."""

    group: str
    record: str
    past: History
    true_h: float


def real_noise(record: History) -> FloatArray:
    """A stack's hourly series less its least-squares fit by a constant, age and the root of age."""
    values = record.regular()
    age_h = np.arange(len(values)) + 0.5
    columns = np.column_stack([np.ones_like(age_h), age_h, np.sqrt(age_h)])
    return values - columns @ np.linalg.lstsq(columns, values)[0]


def known_trends(records: Mapping[str, History]) -> list[Case]:
    """Five simulated trends under the noise of each record. No stop is given."""
    noises = {name: real_noise(record) for name, record in records.items()}
    rng, cases = np.random.default_rng(0), []
    for trend, source, usual_life_h in product(TRENDS, noises, LIVES_H):
        life_h, noise = usual_life_h * rng.uniform(0.75, 1.25), noises[source]
        time_h = np.arange(0.5, round(2 * life_h), dtype=np.float64)
        copies = [np.roll(noise, rng.integers(len(noise))) for _ in range(len(time_h) // len(noise) + 1)]
        clean = -LOSS * TRENDS[trend](time_h / life_h, life_h)
        measured = clean + np.concatenate(copies)[: len(time_h)]
        whole = History(time_h, measured - measured[0], time_h[-1] + 0.5)
        end_h = time_h[np.argmax(clean - measured[0] <= -LOSS)]
        for share in KNEE_ORIGINS if trend == "knee" else TREND_ORIGINS:
            past = whole.until(round(share * life_h))
            cases.append(Case(trend, f"{trend}, {source}, {usual_life_h} h", past, end_h - past.origin_h))
    return cases


def battery_capacities() -> dict[str, FloatArray]:
    """Each cell's capacity cycle by cycle, under its source and name, such as "xjtu/2C_1"."""
    if not is_fetched("batteries"):
        raise InputError("The runs to failure are absent. Run `pemlife fetch batteries`.")
    folder = data_folder() / "batteries"
    rows = pd.read_csv(folder / "nasa.csv").sort_values("test_id")
    capacity = pd.to_numeric(rows["Capacity"], errors="coerce")
    measured = (rows["type"] == "discharge") & (capacity > 0)
    cells = {f"nasa/{cell}": capacity[measured & (rows["battery_id"] == cell)] for cell in NASA_CELLS}
    for path in sorted(folder.glob("*/*.csv")):
        cells[f"{path.parent.name}/{path.stem}"] = pd.read_csv(path, usecols=["capacity"])["capacity"]
    return {name: values.to_numpy(float) for name, values in cells.items()}


def scaled_run(values: FloatArray) -> History:
    """A run to failure, scaled so that nine tenths of its last loss are 10 %, passed for good at 6,000 h."""
    if len(values) < 2 * FEWEST_VALUES or not np.isfinite(values).all() or not values[0] > 0:
        raise InputError(
            f"A run to failure needs {2 * FEWEST_VALUES} finite values or more, the first positive."
        )
    change = values / values[0] - 1
    smooth = running_median(change, 9)
    end = 0.9 * smooth[-1]
    if not end < 0:
        raise InputError("A run to failure must end below its first value.")
    life_steps = np.flatnonzero(smooth > end).max(initial=0) + 1
    time_h = (np.arange(len(change)) + 0.5) * CELL_LIFE_H / (life_steps + 0.5)
    return History(time_h, -LOSS * change / end, time_h[-1] + 0.5)


def runs_to_failure(records: Mapping[str, FloatArray] | None = None, like: bool = False) -> list[Case]:
    """Cases from evenly spaced values of voltage or capacity, by default the 31 battery cells'.

    A name is "source/kind_number". With `like`, each gets the others of its kind as earlier stacks, all on
    its own scale, and one that is alone of its kind is left out.
    """
    records = {name: np.asarray(values, float) for name, values in (records or battery_capacities()).items()}
    cases = []
    for name, values in records.items():
        whole = scaled_run(values)
        if like:
            kind = name.rpartition("_")[0]
            others = [each for other, each in records.items() if other.rpartition("_")[0] == kind]
            earlier = [_on_scale_of(whole, values, each) for each in others if each is not values]
            if not kind or not earlier:
                continue
            whole = replace(whole, earlier=learn_from(earlier))
        for share in CELL_ORIGINS:
            if np.sum(whole.time_h + 0.5 <= share * CELL_LIFE_H) >= FEWEST_VALUES:
                past = whole.until(share * CELL_LIFE_H)
                cases.append(Case(name.partition("/")[0], name, past, CELL_LIFE_H - past.origin_h))
    return cases


def _on_scale_of(scaled: History, values: FloatArray, other: FloatArray) -> History:
    """Another cell on the same scales of time and loss. Its own scales would give the life away."""
    factor = scaled.rplr[-1] / (values[-1] / values[0] - 1)
    time_h = (np.arange(len(other)) + 0.5) * scaled.step_h
    return History(time_h, factor * (other / other[0] - 1), time_h[-1] + 0.5)


def _ratios(models: Mapping[str, Model], seed: int, case: Case) -> list[dict]:
    past, rows = case.past, []
    # The same times for every case, so that a model cannot read the truth from them.
    time_h = past.stretches_h(MAX_HORIZON_H, HOLD_H, EVERY_HOUR_H)
    for name, model in models.items():
        life = remaining_life(past, fit(model, past, seed=seed).forecast_at(time_h), 100 * LOSS)
        ends_h = {"median": life.median_h, "low": life.low_h, "high": life.high_h}
        ratios = {end: np.inf if hours is None else hours / case.true_h for end, hours in ends_h.items()}
        rows.append({"model": name, "group": case.group, "record": case.record, "origin_h": past.origin_h})
        rows[-1] |= {end: np.clip(ratio, 1 / WORST_RATIO, WORST_RATIO) for end, ratio in ratios.items()}
    return rows


def life_ratios(models: Models, cases: Sequence[Case], seed: int = 0, workers: int = 1) -> pd.DataFrame:
    """A row for each model and case: its life and the ends of its interval, over the true remaining life."""
    rows = parallel_map(partial(_ratios, named_models(models), seed), cases, "lives", workers)
    return pd.DataFrame([row for of_case in rows for row in of_case])


def life_summary(ratios: pd.DataFrame, by: str | list[str] = "model") -> pd.DataFrame:
    """The scores of `life_ratios`.

    The factor is the geometric mean of how many times too long or too short the life is, and the bias the
    median of life over truth. An interval is late if even its low end is too long; its span is high over low.
    """
    groups = ratios.assign(
        error=np.abs(np.log(ratios["median"])),
        holds=(ratios.low <= 1) & (ratios.high >= 1),
        late=ratios.low > 1,
        span=ratios.high / ratios.low,
    ).groupby(by, sort=False)
    scores = {
        "factor": np.exp(groups.error.mean()),
        "bias": groups["median"].median(),
        "holds (%)": 100 * groups.holds.mean(),
        "late (%)": 100 * groups.late.mean(),
        "span": groups.span.median(),
    }
    return pd.DataFrame(scores)


def shown(summary: pd.DataFrame) -> pd.DataFrame:
    """A `life_summary` as text, with as many digits as it can bear."""
    return summary.apply(lambda column: column.map(f"{{:.{DIGITS[column.name]}f}}".format))
