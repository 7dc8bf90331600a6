"""What earlier stacks and a planned duty add to a forecast, on simulated stacks and on two real ones."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
import pandas as pd

from pemlife.campaign.earlier import learn_from
from pemlife.forecast.backtest import backtest
from pemlife.forecast.history import History
from pemlife.forecast.knowledge import Plan
from pemlife.forecast.life import HOLD_H, end_of_life_h
from pemlife.forecast.models import DEFAULT, fit
from pemlife.forecast.scores import origin_scores
from pemlife.logs.simulate import Life
from pemlife.logs.simulate_kind import DUTY_TERMS, simulate_changing_duty, simulate_kind
from pemlife.parallel import parallel_map
from pemlife.studies import scorecard
from pemlife.studies.recorded import Recording

LOSS_PERCENT = 10.0
REACH = 4  # times the true remaining life: how far each forecast goes
STEP_H = 4


def history_of_life(life: Life) -> History:
    return History(life.time_h, life.rplr, life.time_h[-1] + 0.5, life.stops_h)


def _life_h(life: Life) -> float:
    return float(end_of_life_h(life.time_h, life.rplr, LOSS_PERCENT, HOLD_H)[0])


def _score(past: History, life: Life, model: str = DEFAULT) -> dict[str, float]:
    """The median life's error and the interval's width, as shares of the true remaining life."""
    true_h = _life_h(life) - past.origin_h
    time_h = past.future_h(REACH * true_h)[::STEP_H]
    lives_h = end_of_life_h(time_h, fit(model, past).forecast_at(time_h).paths, LOSS_PERCENT, HOLD_H)
    shares = (lives_h - past.origin_h) / true_h
    low, median, high = np.quantile(shares, [0.05, 0.5, 0.95], method="inverted_cdf")
    return {
        "error": abs(median - 1),
        "width": min(high, REACH) - min(low, REACH),
        "held": float(low <= 1 <= high),
    }


def _young_stack(seed: int) -> list[dict]:
    young, *finished = simulate_kind(seed)
    past = history_of_life(young).until(round(_life_h(young) / 10))
    rows = [
        {"forecast": "drift", **_score(past, young, "drift")},
        {"forecast": "alone", **_score(past, young)},
    ]
    for count in (1, 4):
        earlier = learn_from([history_of_life(life) for life in finished[:count]])
        rows.append({"forecast": f"with {count} earlier", **_score(replace(past, earlier=earlier), young)})
    return [{"seed": seed, **row} for row in rows]


def like_study(seeds: Sequence[int]) -> pd.DataFrame:
    """Life to a 10 % loss, forecast at a tenth of it, alone and with earlier stacks of the kind."""
    return pd.DataFrame([row for rows in parallel_map(_young_stack, seeds, "kinds") for row in rows])


def _changed_duty(seed: int) -> list[dict]:
    term, planned = list(product(DUTY_TERMS, ("gentle", "harsh")))[seed % (2 * len(DUTY_TERMS))]
    rows = []
    for seen, both_seen in (("both duties", True), ("only the other duty", False)):
        stack = simulate_changing_duty(seed, term, planned, both_seen)
        plan = Plan(**stack.duty.drop(columns="time_h").iloc[-1])
        past = replace(history_of_life(stack.life), duty=stack.duty, plan=plan).until(stack.origin_h)
        for model in (DEFAULT, "drift"):
            case = {"seed": seed, "term": term, "planned": planned, "seen": seen, "forecast": model}
            rows.append({**case, **_score(past, stack.life, model)})
    return rows


def duty_study(seeds: Sequence[int]) -> pd.DataFrame:
    """Life to a 10 % loss under a planned duty, which the history has or has not seen."""
    return pd.DataFrame([row for rows in parallel_map(_changed_duty, seeds, "duties") for row in rows])


def one_real_stack_for_the_other() -> pd.DataFrame:
    """The benchmark's far RMSE in thousandths: FC2 with FC1 as its earlier stack, and the reverse."""
    rows = {}
    for young, finished in (("FC2", "FC1"), ("FC1", "FC2")):
        alone = scorecard.stack_record(young)
        taught = replace(alone, earlier=learn_from([scorecard.stack_record(finished)]))
        for when, origins_h in {
            "at a tenth": [round(alone.time_h[-1] / 10)],
            "over the 25 origins": list(scorecard.origins_h(alone)),
        }.items():
            cases = {
                "drift": (alone, "drift"),
                "alone": (alone, DEFAULT),
                "with the other": (taught, DEFAULT),
            }
            rows[f"{young}, {when}"] = {
                name: 1000
                * origin_scores(backtest(record, [model], origins_h, record.span_h, workers=1)).rmse.mean()
                for name, (record, model) in cases.items()
            }
    return pd.DataFrame(rows).T.rename_axis("stack")


def summary(scores: pd.DataFrame, by: str | list[str] = "forecast") -> pd.DataFrame:
    """The median error and width, and how often the interval held the truth."""
    return scores.groupby(by, sort=False).agg({"error": "median", "width": "median", "held": "mean"})


def in_percent(summary: pd.DataFrame) -> pd.DataFrame:
    """A `summary` under headings in words."""
    headings = {
        "error": "error in life (%)",
        "width": "interval's width (%)",
        "held": "lives in the interval (%)",
    }
    rows = [", ".join(name) if isinstance(name, tuple) else name for name in summary.index]
    return 100 * summary.rename(columns=headings).set_axis(pd.Index(rows, name="forecast"))


RECORDINGS = (
    Recording(
        "simulated-like",
        "Simulated young stacks, with and without earlier ones.",
        partial(like_study, range(400)),
    ),
    Recording("simulated-duty", "Simulated stacks under a planned duty.", partial(duty_study, range(400))),
)
