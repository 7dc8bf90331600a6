"""Scores as a reader wants them: in percent, under headings in words."""

import pandas as pd

BAND_HEADINGS = {
    "rmse": "RMSE (%)",
    "crps": "CRPS (%)",
    "width": "band's width (%)",
    "coverage": "hours in the band (%)",
}


def band_table(scores: pd.DataFrame) -> pd.DataFrame:
    """The error, and the 90 % band's scores, from `model_scores`."""
    percent = 100 * scores[list(BAND_HEADINGS)]
    return percent.assign(coverage=percent.coverage.round().astype(int)).rename(columns=BAND_HEADINGS)


def life_score_table(scores: pd.DataFrame) -> pd.DataFrame:
    """The prognostic scores from `life_scores`."""
    table = {
        "median error (h)": scores.median_error_h,
        "intervals that hold (%)": 100 * scores.coverage,
        "in the cone (%)": 100 * scores.in_cone,
        "prognostic horizon (h)": scores.prognostic_horizon_h,
        "PHM score (%)": 100 * scores.phm_score,
    }
    return (
        pd.DataFrame(table).rename(index=lambda loss: f"{loss:g} %", level=1).rename_axis(["model", "loss"])
    )
