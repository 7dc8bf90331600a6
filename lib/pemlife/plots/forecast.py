"""Figures of forecasts, remaining life and backtests."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from pemlife.forecast.history import History
from pemlife.forecast.life import life_samples_h
from pemlife.forecast.outlook import Outlook
from pemlife.forecast.scores import judged_lives
from pemlife.plots.style import GREY, INK, POWER, model_colour, model_line, panels


def plot_life(result: Outlook, title: str = "") -> Figure:
    """The chance that each loss has been reached. Paths that never reach it keep a curve below 100 %."""
    figure, axes = panels(height_in=3)
    forecast = result.forecast
    ahead_h = np.linspace(0, max(result.horizon_operating_h - result.hold_h, 1), 400)
    for life in result.lives:
        samples_h = life_samples_h(
            result.history, forecast.time_h, forecast.smooth, life.loss_percent, result.hold_h
        )
        reached = np.searchsorted(np.sort(samples_h), ahead_h, side="right") / len(samples_h)
        axes.plot(ahead_h, 100 * reached, label=f"{life.loss_percent:g} % loss")
    axes.set(xlabel="operating hours from now", ylabel="chance of having reached it (%)", ylim=(-2, 102))
    axes.set_title(title)
    axes.legend()
    return figure


def plot_backtest(record: History, table: pd.DataFrame, title: str = "") -> Figure:
    """The first model's forecasts and bands from every origin, and each model's error against lead time."""
    figure, (left, right) = panels(1, 2, width_in=10, width_ratios=[2, 1])
    rows = table[table.quantity == "rplr"]
    first_model = rows.model.iloc[0]
    colour = model_colour(first_model)
    left.plot(record.time_h, 100 * record.rplr, color=INK, lw=0.7)
    for _, trial in rows[rows.model == first_model].groupby("origin_h"):
        left.fill_between(trial.time_h, 100 * trial.low, 100 * trial.high, color=colour, alpha=0.12, lw=0)
        left.plot(trial.time_h, 100 * trial.predicted, "o-", color=colour, lw=1, ms=3, markevery=[0])
    for model, trials in rows.groupby("model", sort=False):
        ahead_h = trials.time_h - trials.origin_h
        groups = trials.assign(ahead_h=ahead_h, square=(trials.predicted - trials.measured) ** 2)
        means = groups.groupby(pd.cut(ahead_h, 8), observed=True)[["ahead_h", "square"]].mean()
        right.plot(means.ahead_h, 100 * np.sqrt(means.square), **model_line(model))
    left.set(xlabel="operating hours", ylabel=POWER, title=f"{first_model} from each dot, with its 90 % band")
    right.set(xlabel="hours ahead", ylabel="typical error (% of power)", ylim=(0, None))
    right.legend()
    figure.suptitle(title)
    return figure


def plot_alpha_lambda(
    table: pd.DataFrame, loss_percent: float, alpha: float = 0.2, title: str = ""
) -> Figure:
    """Forecast life against the truth, with the α-λ cone and the strip of the prognostic horizon."""
    figure, axes = panels()
    lives = judged_lives(table[table.loss_percent == loss_percent])
    truth = lives.drop_duplicates("origin_h")
    origin_h, true_h = truth.origin_h, truth.measured
    axes.fill_between(
        origin_h, (1 - alpha) * true_h, (1 + alpha) * true_h, color=GREY, alpha=0.3, lw=0, label="α-λ cone"
    )
    for side, label in ((-1, "prognostic horizon strip"), (1, None)):
        axes.plot(origin_h, true_h + side * alpha * (origin_h + true_h), ":", color=GREY, label=label)
    axes.plot(origin_h, true_h, color=INK, label="true life")
    top_h = 2 * true_h.max()
    for number, (model, rows) in enumerate(lives.groupby("model", sort=False)):
        colour = model_colour(model)
        axes.plot(rows.origin_h, rows.predicted, "o-", color=colour, ms=4, label=model)
        if number == 0:
            axes.vlines(rows.origin_h, rows.low, rows.high.clip(upper=top_h), color=colour, lw=0.8)
    axes.set(
        xlabel="time of the forecast (h)",
        ylabel=f"remaining life to {loss_percent:g} % loss (h)",
        ylim=(0, top_h),
    )
    axes.set_title(title)
    axes.legend(ncols=2)
    return figure


def plot_ranking(scores: Mapping[str, pd.Series], title: str = "") -> Figure:
    """Each model's RMSE on each record."""
    figure, row = panels(1, len(scores), height_in=4, width_in=10, squeeze=False)
    for axes, (name, errors) in zip(row[0], scores.items(), strict=True):
        ranked = 100 * errors.sort_values(ascending=False)
        colours = [model_colour(model) for model in ranked.index]
        axes.bar_label(
            axes.barh(ranked.index, ranked, color=colours), fmt="%.2f", padding=2, fontsize="small"
        )
        axes.set(title=name, xmargin=0.12)
        axes.grid(axis="y", visible=False)
    figure.supxlabel("mean RMSE (% of power)", fontsize="medium")
    figure.suptitle(title)
    return figure
