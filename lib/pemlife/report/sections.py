"""The sections of the report on one stack."""

import hashlib
import platform
import shlex
from collections.abc import Iterable, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from pemlife.forecast.outlook import Outlook
from pemlife.forecast.scores import model_scores, origin_scores
from pemlife.forecast.words import ageing_sentences, life_sentence, trust_sentences
from pemlife.health.conditions import shifts, weakest_cell
from pemlife.health.rplr import Indicator
from pemlife.logs.parts import list_parts
from pemlife.plots.logs import plot_cells, plot_channels
from pemlife.report.blocks import Block, bullets, element, table

LONGEST_TABLE = 12
LIBRARIES = ("pemlife", "numpy", "scipy", "pandas", "numba", "torch")


def answer(result: Outlook, health: Indicator) -> Block:
    """Loss so far, ageing rate, remaining life and how far to trust it, in plain words."""
    trust = trust_sentences(result)
    if lasting := list(_shifts(health).query("lasting").quantity):
        names = ", ".join(lasting[:3]) + (f" and {len(lasting) - 3} more" if lasting[3:] else "")
        trust.insert(0, f"Conditions have shifted since the first day ({names}), which can pass for ageing.")
    return (
        element("p", " ".join(ageing_sentences(result)))
        + bullets(life_sentence(life, result) for life in result.lives)
        + element("h3", "How far to trust it")
        + bullets(trust)
    )


def lives(result: Outlook) -> Block:
    """Remaining life to each loss."""
    horizon = f"{len(result.forecast.time_h):,}"

    def hours(value: float | None) -> str:
        return f"over {horizon}" if value is None else f"{value:,.0f}"

    rows = [
        {
            "loss (%)": f"{life.loss_percent:g}",
            "status": life.status.replace("_", " "),
            "remaining life (h)": hours(life.median_h),
            "90 % interval, from (h)": hours(life.low_h),
            "to (h)": hours(life.high_h),
            f"chance within {horizon} h (%)": 100 * life.probability,
        }
        for life in result.lives
    ]
    return table(pd.DataFrame(rows), "Remaining life", digits=0)


def backtest(result: Outlook) -> Block:
    """The model beside the naive forecasts, on the stack's own history."""
    if result.trials is None:
        return element("p", "This history is too short for a backtest.")
    names = {
        "rmse": "RMSE (% of power)",
        "coverage": "hours inside the 90 % band (%)",
        "width": "width of the band (% of power)",
    }
    scores = 100 * model_scores(origin_scores(result.trials))[list(names)]
    scores["coverage"] = scores.coverage.round().astype(int)
    return table(scores.rename(columns=names).reset_index(), "Errors on the history")


def cells(health: Indicator) -> Block:
    """The cells with the lowest voltage on the last day."""
    ranked = weakest_cell(health.channels)
    if ranked is None:
        return element("p", "The log has no voltages of single cells to compare.")
    lowest = next(ranked.itertuples())
    said = (
        f"Cell {lowest.cell} is the weakest of {len(ranked)}, {lowest.below_median_mv:.1f} mV below the "
        f"median on the last day. Since the first day it has changed by {lowest.change_mv:+.1f} mV, and the "
        f"median cell by {ranked.change_mv.median():+.1f} mV."
    )
    shown = ranked[["cell", "first_day_v", "last_day_v", "change_mv", "below_median_mv"]] * [
        1,
        1e3,
        1e3,
        1,
        1,
    ]
    shown.columns = ["cell", "first day (mV)", "last day (mV)", "change (mV)", "below the median (mV)"]
    return element("p", said) + table(shown.astype({"cell": int}).head(5), "The lowest cells", digits=1)


def cells_figure(health: Indicator, title: str) -> Figure | None:
    return None if weakest_cell(health.channels) is None else plot_cells(health.channels, title)


def conditions(health: Indicator) -> Block:
    """Shifts in the load or in a sensor that could pass for ageing."""
    found = _shifts(health)
    said = [
        f"The {row.quantity} first shifted within a day of {row.from_h:,.0f} h; its largest shift is "
        f"{row.largest_shift:+.3g} {row.unit}. "
        + ("It has not come back." if row.lasting else "It has come back since.")
        for row in found[found.notable].head(LONGEST_TABLE).itertuples()
    ] or ["Nothing that the log records has shifted enough to pass for ageing."]
    for ending, quantity in (("_c", "temperature"), ("_kpa", "pressure")):
        if not found.channel.str.endswith(ending).any():
            said.append(f"No {quantity} was read from the log, so a shift in it would go unseen.")
    if len(found) > LONGEST_TABLE:
        said.append(f"The table has {LONGEST_TABLE} of {len(found)} channels, any that shifted first.")
    shown = found[["quantity", "unit", "first_day", "last_day", "largest_shift"]].head(LONGEST_TABLE)
    return bullets(said) + table(
        shown.rename(columns=lambda name: name.replace("_", " ")), "Conditions", digits=1
    )


def conditions_figure(health: Indicator, title: str) -> Figure:
    """The load, and the first few channels that shifted."""
    shifted = shifts(health.channels).query("notable").channel
    figure = plot_channels(health.channels, list(dict.fromkeys(["current_a", *shifted]))[:4])
    figure.suptitle(title)
    return figure


def quality(health: Indicator) -> Block:
    """What was read, and what was left out."""
    facts = [(fact, f"{value:,.12g}") for fact, value in health.quality.items()]
    return bullets(health.notes) + table(pd.DataFrame(facts, columns=["", "value"]), "What was read")


def provenance(settings: Mapping[str, Any], inputs: Iterable[str | Path]) -> Block:
    """The command, the versions and the hashes of the inputs that reproduce the report."""
    words = ["pemlife", "run", "09_your_stack"]
    for name, value in settings.items():
        if value not in (None, "", {}):
            words += [
                "-p",
                name,
                ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value),
            ]
    versions = [f"Python {platform.python_version()}", *(f"{name} {version(name)}" for name in LIBRARIES)]
    block = element("pre", shlex.join(words)) + element("p", f"Made with {', '.join(versions)}.")
    files = [part for name in inputs if name for _, part, _ in list_parts(name) if isinstance(part, Path)]
    hashes = [{"input": path.name, "SHA-256": _sha256(path)} for path in files]
    return block + table(pd.DataFrame(hashes), "The inputs") if hashes else block


def _shifts(health: Indicator) -> pd.DataFrame:
    """`shifts`, with each channel's name in words and without its unit."""
    found = shifts(health.channels)
    return found.assign(quantity=[" ".join(name.split("_")[:-1]) for name in found.channel])


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
