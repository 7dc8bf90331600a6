"""Whether bands and intervals hold what they promise, on simulated lives with known truth."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import pandas as pd

from pemlife.forecast.backtest import backtest
from pemlife.forecast.history import History
from pemlife.forecast.life import HOLD_H, end_of_life_h
from pemlife.forecast.models import BASELINES, DEFAULT
from pemlife.forecast.scores import covered, origin_scores
from pemlife.logs.simulate import Life, simulate_life, simulate_rough_life
from pemlife.parallel import parallel_map
from pemlife.studies.recorded import Recording

LOSS_PERCENT = 10.0
RECORDED_SEEDS = range(1000)  # the model was shaped on seeds from 1,000 up

Simulator = Callable[[int], Life]
tame_life = partial(simulate_life, span=2)


def _at_half_life(seed: int, simulate: Simulator) -> pd.DataFrame:
    life = simulate(seed)
    whole = History(life.time_h, life.rplr, life.time_h[-1] + 0.5, life.stops_h)
    origin_h = end_of_life_h(life.time_h, life.rplr, LOSS_PERCENT, HOLD_H)[0] // 2
    models = (DEFAULT, *BASELINES)
    table = backtest(
        whole, models, [origin_h], 3 * origin_h, loss_percent=[LOSS_PERCENT], workers=1, most_hours=300
    )
    lives = table[table.quantity == "life_h"].set_index("model")
    scores = origin_scores(table[table.time_h < 2 * origin_h]).set_index("model")
    return scores.drop(columns="mape").assign(
        seed=seed,
        shape=life.shape,
        life_error=np.abs(lives.predicted / lives.measured - 1),
        life_coverage=covered(lives).astype(int),
    )


def study(seeds: Sequence[int], simulate: Simulator = simulate_rough_life) -> pd.DataFrame:
    """Forecast each life from halfway to a 10 % loss, and score the curve up to that loss and the life.

    `life_error` is a share of the true remaining life, and infinite where the loss was not foreseen.
    """
    scores = parallel_map(partial(_at_half_life, simulate=simulate), seeds, "simulated lives")
    return pd.concat(scores).reset_index()


def summary(scores: pd.DataFrame, by: str | list[str] = "model") -> pd.DataFrame:
    """The means of a study's scores, and the median of its errors in life."""
    means = dict.fromkeys(["rmse", "crps", "coverage", "width", "life_coverage"], "mean")
    return scores.groupby(by, sort=False).agg({**means, "life_error": "median"})


def by_course(scores: pd.DataFrame) -> pd.DataFrame:
    """The default model's error in life beside drift's, and how often its interval holds, all in %."""
    courses = 100 * summary(scores, ["model", "shape"]).sort_index()
    table = {
        "error in life (%)": courses.life_error[DEFAULT],
        "drift's (%)": courses.life_error["drift"],
        "lives in the interval (%)": courses.life_coverage[DEFAULT],
    }
    return pd.DataFrame(table).rename_axis("true course")


RECORDINGS = (
    Recording(
        "simulated-lives",
        "Forecasts of simulated rough lives from half-life, with their stops given.",
        partial(study, RECORDED_SEEDS),
    ),
    Recording(
        "simulated-tame-lives",
        "The same for simulated lives with brief dips, hourly values and few stops.",
        partial(study, RECORDED_SEEDS, tame_life),
    ),
)
