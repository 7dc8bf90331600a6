"""The IEEE PHM 2014 Data Challenge: from FC2's first 550 h, the life to five losses of power.

It counts the first touch, which noise decides. No constant was chosen for it.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from pemlife.forecast.life import end_of_life_h, remaining_life
from pemlife.forecast.models import BASELINES, DEFAULT, fit
from pemlife.forecast.scores import phm_score
from pemlife.logs.parts import Source
from pemlife.logs.read import read_log
from pemlife.studies.scorecard import STOPS_H, hourly_record

ORIGIN_H, REFERENCE_W = 550, 232.68
LOSSES_PERCENT = (3.5, 4.0, 4.5, 5.0, 5.5)


def challenge(log: Source, models: Sequence[str] = (DEFAULT, *BASELINES), seed: int = 0) -> pd.DataFrame:
    """Each model's life and score, by the first touch of hourly power after the origin.

    Entrants were given the planned stops, and so are the models.
    """
    rows = read_log(log).frame
    whole = hourly_record(rows.time_h, rows.current_a * rows.voltage_v / REFERENCE_W, STOPS_H["FC2"])
    past, later, lives = whole.until(ORIGIN_H), whole.time_h > ORIGIN_H, []
    for model in models:
        forecast = fit(model, past, seed=seed).forecast(2 * past.span_h)
        for loss in LOSSES_PERCENT:
            true_h = end_of_life_h(whole.time_h[later], whole.rplr[later], loss, 0)[0] - ORIGIN_H
            median_h = remaining_life(past, forecast, loss, hold_h=0).median_h
            lives.append((model, loss, true_h, np.inf if median_h is None else median_h))
    table = pd.DataFrame(lives, columns=["model", "loss_percent", "true_h", "predicted_h"])
    known = table[np.isfinite(table.true_h)]
    return table.assign(score=pd.Series(phm_score(known.true_h, known.predicted_h), known.index))


def answer_table(answers: pd.DataFrame) -> pd.DataFrame:
    """The true hours to each loss, then each model's and its mean score."""
    hours = answers.pivot_table("predicted_h", "model", "loss_percent", sort=False)
    truth = answers.groupby("loss_percent").true_h.first().to_frame("the truth").T
    table = pd.concat([truth, hours]).rename(columns="{:g} %".format)
    return table.assign(score=answers.groupby("model").score.mean()).rename_axis(index="model", columns=None)
