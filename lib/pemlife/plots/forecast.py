"""Figures of forecasts, remaining life and backtests."""

from collections.abc import Mapping
from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pemlife.forecast.history import History
from pemlife.forecast.life import life_samples_h
from pemlife.forecast.models import DEFAULT, fit
from pemlife.forecast.models.recovery import RecoveryModel
from pemlife.forecast.outlook import Outlook
from pemlife.forecast.scores import judged_lives
from pemlife.plots.style import BLUE, GREEN, GREY, INK, ORANGE, PURPLE, RED, SKY, panels

COLOURS = {DEFAULT: BLUE, "drift": ORANGE, "last-value": PURPLE}


def _colours(models: pd.Series) -> dict[str, str]:
    """Ours and the baselines keep their colours in every figure; other models take what is left."""
    return dict(zip(models[~models.isin(COLOURS)].unique(), cycle((GREEN, RED, SKY, GREY)))) | COLOURS


def _draw_record(axes: Axes, record: History, label: str = "hourly RPLR", colour: str = INK) -> None:
    axes.plot(record.time_h, 100 * record.rplr, color=colour, lw=0.7, label=label)
    axes.set(xlabel="time (h)", ylabel="RPLR (%)")


def plot_outlook(result: Outlook, title: str = "", record: History | None = None) -> Figure:
    """The history, the forecast with its band, drift, and each loss. `record` adds what came after."""
    figure, axes = panels(height_in=4.2)
    history, forecast = result.history, result.forecast
    _draw_record(axes, history, "history")
    if record is not None:
        later = (record.time_h > history.origin_h) & (record.time_h <= forecast.time_h[-1])
        axes.plot(record.time_h[later], 100 * record.rplr[later], color=GREY, lw=0.7, label="what came next")
    axes.fill_between(forecast.time_h, *100 * forecast.band, color=BLUE, alpha=0.18, lw=0, label="90 % band")
    axes.plot(forecast.time_h, 100 * forecast.rplr, color=BLUE, label=f"forecast ({result.model})")
    drift = fit("drift", history).predict(len(forecast.time_h))
    axes.plot(forecast.time_h, 100 * drift, "--", color=ORANGE, lw=1, label="drift")
    lowest = axes.get_ylim()[0]
    for life in result.lives:
        if -life.loss_percent > 1.3 * lowest:  # a loss far below would flatten the picture
            axes.axhline(-life.loss_percent, color=RED, lw=0.8, ls=":")
            axes.text(
                history.time_h[0], -life.loss_percent, f"{life.loss_percent:g} % loss", color=RED, va="bottom"
            )
        if life.status == "forecast":
            ends_h = np.array([life.low_h, life.median_h, life.high_h or len(forecast.time_h)], dtype=float)
            axes.plot(history.origin_h + ends_h, [-life.loss_percent] * 3, "o-", color=RED, markevery=[1])
            if life.high_h is None:  # the interval runs on past the horizon
                axes.plot(forecast.time_h[-1], -life.loss_percent, ">", color=RED)
    axes.set_title(title, parse_math=False)
    figure.legend(loc="outside lower center", ncols=5)
    return figure


def plot_life(result: Outlook, title: str = "") -> Figure:
    """The chance that each loss has been reached. Paths that never reach it keep a curve below 100 %."""
    figure, axes = panels(height_in=3)
    forecast = result.forecast
    ahead_h = (forecast.time_h - result.history.origin_h)[
        : max(len(forecast.time_h) - round(result.hold_h), 1)
    ]
    for life in result.lives:
        samples_h = life_samples_h(
            result.history, forecast.time_h, forecast.paths, life.loss_percent, result.hold_h
        )
        reached = np.searchsorted(np.sort(samples_h), ahead_h, side="right") / len(samples_h)
        axes.plot(ahead_h, 100 * reached, label=f"{life.loss_percent:g} % loss")
    axes.set(xlabel="time after the origin (h)", ylabel="chance of having reached it (%)", ylim=(-2, 102))
    axes.set_title(title, parse_math=False)
    axes.legend()
    return figure


def plot_parts(model: RecoveryModel, title: str = "") -> Figure:
    """What the default model takes for irreversible loss, recovery and dips."""
    figure, axes = panels()
    time_h = model.history.time_h
    _draw_record(axes, model.history, colour=GREY)
    axes.plot(time_h, 100 * model.fitted, color=BLUE, label="fit")
    age = np.linspace(0, 1, 100)
    restored = model.irreversible(age).mean(axis=0)
    axes.plot(
        np.interp(age, [0, 1], time_h[[0, -1]]), 100 * restored, color=GREEN, label="irreversible loss alone"
    )
    axes.plot(
        time_h[model.in_dip], 100 * model.history.rplr[model.in_dip], ".", color=RED, ms=3, label="dips"
    )
    axes.set_title(title, parse_math=False)
    axes.legend()
    return figure


def plot_backtest(record: History, table: pd.DataFrame, title: str = "") -> Figure:
    """The first model's forecasts and bands from every origin, and each model's error against lead time."""
    figure, (left, right) = panels(1, 2, width_in=10, width_ratios=[2, 1])
    rows, colours = table[table.quantity == "rplr"], _colours(table.model)
    _draw_record(left, record)
    for _, trial in rows[rows.model == rows.model.iloc[0]].groupby("origin_h"):
        left.fill_between(trial.time_h, 100 * trial.low, 100 * trial.high, color=BLUE, alpha=0.12, lw=0)
        left.plot(trial.time_h, 100 * trial.predicted, "o-", color=BLUE, lw=1, ms=3, markevery=[0])
    for model, trials in rows.groupby("model", sort=False):
        ahead_h = trials.time_h - trials.origin_h
        groups = trials.assign(ahead_h=ahead_h, square=(trials.predicted - trials.measured) ** 2)
        means = groups.groupby(pd.cut(ahead_h, 8), observed=True)[["ahead_h", "square"]].mean()
        right.plot(means.ahead_h, 100 * np.sqrt(means.square), color=colours[model], label=model)
    left.set_title(f"{rows.model.iloc[0]} from each origin, with its 90 % band")
    right.set(xlabel="time after the origin (h)", ylabel="RMSE (% of power)", ylim=(0, None))
    right.legend()
    figure.suptitle(title, parse_math=False)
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
        colour = _colours(table.model)[model]
        axes.plot(rows.origin_h, rows.predicted, "o-", color=colour, ms=4, label=model)
        if number == 0:
            axes.vlines(rows.origin_h, rows.low, rows.high.clip(upper=top_h), color=colour, lw=0.8)
    axes.set(xlabel="origin (h)", ylabel=f"remaining life to {loss_percent:g} % loss (h)", ylim=(0, top_h))
    axes.set_title(title, parse_math=False)
    axes.legend(ncols=2)
    return figure


def plot_ranking(scores: Mapping[str, pd.Series], title: str = "") -> Figure:
    """Each model's RMSE on each record, with ours and drift picked out."""
    figure, row = panels(1, len(scores), height_in=4, width_in=10, squeeze=False)
    for axes, (name, errors) in zip(row[0], scores.items(), strict=True):
        ranked = 100 * errors.sort_values(ascending=False)
        colours = [BLUE if model.startswith(DEFAULT) else COLOURS.get(model, GREY) for model in ranked.index]
        axes.bar_label(
            axes.barh(ranked.index, ranked, color=colours), fmt="%.2f", padding=2, fontsize="small"
        )
        axes.set(xlabel="mean RMSE (% of power)", title=name, xmargin=0.12)
        axes.grid(axis="y", visible=False)
    figure.suptitle(title)
    return figure
