"""The page on where the voltage went, and the tables that it shares with notebook 11."""

import pandas as pd

from pemlife.plots.polarization import plot_curves, plot_impedance, plot_losses
from pemlife.report.blocks import Block, Picture, bullets, heading, paragraph, table
from pemlife.voltage import words
from pemlife.voltage.breakdown import Breakdown
from pemlife.voltage.ohmic import NOT_MEASURED

MEASURED_PARTS = {"activation": "activation", "ohmic": "ohmic", "transport": "transport"}
CURVE_PARTS = {
    "activation": "activation",
    "proportional": "in proportion to current (ohmic or transport)",
    "bend": "bend (transport)",
}
RESISTANCES = {
    "hfr_mohm_cm2": "ohmic",
    "arcs_mohm_cm2": "all arcs",
    "fast_arc_mohm_cm2": "fast arc",
    "slow_arc_mohm_cm2": "slow arc",
}
MEANINGS = (
    "Activation loss grows as catalyst is lost or poisoned, by the same amount at every load.",
    "Ohmic loss is that of the membrane and the contacts.",
    "Transport loss is that of getting gas, and protons inside the electrodes, to the catalyst. It grows "
    "with flooding and with corrosion of the catalyst's support.",
)


def loss_table(result: Breakdown) -> Block:
    """Each curve's losses. A part that was not told apart at some age is blank there."""
    losses = result.losses.iloc[1:]
    measured = losses.ohmic_source != NOT_MEASURED
    columns = {"age": losses.index.map(result.series.said), "in all": losses.total_mv}
    for parts, known in (MEASURED_PARTS, measured), (CURVE_PARTS, ~measured):
        for name, label in parts.items() if known.any() else ():
            pairs = zip(losses[f"{name}_mv"], losses[f"{name}_mv_error"], strict=True)
            said = pd.Series([f"{value:z.1f} ± {error:.1f}" for value, error in pairs], losses.index)
            columns[label] = said if name == "activation" else said.where(known)
    caption = (
        f"Loss since the first curve at {losses.at_a_cm2.iloc[0]:.3g} A/cm² (mV per cell, 90 % intervals)"
    )
    return table(pd.DataFrame(columns).reset_index(drop=True), caption, digits=1)


def impedance_table(result: Breakdown) -> Block:
    """Each spectrum's resistances, without the columns that no spectrum determines."""
    assert result.impedance is not None
    shown = result.impedance[list(RESISTANCES)].dropna(axis="columns", how="all").rename(columns=RESISTANCES)
    shown.insert(0, "age", shown.index.map(result.series.said))
    shown["spectrum"] = result.impedance.file.to_numpy()
    return table(shown.reset_index(drop=True), "Resistances in mΩ·cm² per cell", digits=1)


def power_table(result: Breakdown) -> Block:
    """Each curve's file, and its power at the rated current."""
    power = result.power
    columns = {
        "age": power.index.map(result.series.said),
        "power (W)": power.power_w.to_numpy(),
        "lost (%)": power.loss_percent.to_numpy(),
        "curve": [sweep.name for sweep in result.series.sweeps],
    }
    return table(pd.DataFrame(columns), f"The stack's power at {power.current_a.iloc[0]:.4g} A", digits=2)


def curves_blocks(result: Breakdown) -> list[Block | Picture]:
    """The whole page below its title."""
    losses = plot_losses(result.losses, "Loss over age, with 90 % intervals", age_unit=result.series.age_unit)
    blocks: list[Block | Picture] = [
        paragraph(*words.loss_sentences(result)),
        paragraph(*words.power_sentences(result)),
        heading("The losses"),
        Picture(losses, "Three parts of the voltage loss against age. The table below has the values."),
        loss_table(result),
        bullets(MEANINGS),
        heading("The curves and the power"),
        Picture(
            plot_curves(result), "The polarization curve at each age, and the stack's power against age."
        ),
        power_table(result),
    ]
    if result.impedance is not None:
        blocks += [
            heading("Impedance"),
            paragraph(
                *words.impedance_sentences(result),
                "A spectrum crosses the real axis at the ohmic resistance. Its arcs are charge transfer and "
                "gas transport, and are given apart only where a clear valley parts them.",
            ),
            Picture(plot_impedance(result), "A Nyquist plot for each age, and the resistances against age."),
            impedance_table(result),
        ]
    if result.notes:
        blocks += [heading("Notes on the files"), bullets(result.notes)]
    return blocks
