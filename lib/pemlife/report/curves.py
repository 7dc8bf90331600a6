"""Where the voltage went, for the terminal, notebook 11 and the page. It claims only what was measured."""

import pandas as pd

from pemlife.plots.polarization import plot_curves, plot_impedance, plot_losses
from pemlife.report.blocks import Block, Picture, box, bullets, heading, paragraph, table
from pemlife.report.page import page
from pemlife.voltage.breakdown import Breakdown, Future
from pemlife.voltage.losses import CURVE_PARTS, MEASURED_PARTS, NOT_MEASURED

SOURCES = {
    "column": "measured along the curves",
    "spectrum": "measured by impedance",
    "interpolated": "interpolated between measurements at other ages",
    "extrapolated": "carried on from measurements at other ages",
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


def sentences(result: Breakdown) -> list[str]:
    """The whole answer in words."""
    return [*(each for said in _opening(result).values() for each in said), *_impedance_sentences(result)]


def answer(result: Breakdown) -> Block:
    """The framed answer that opens the page."""
    return box(_opening(result))


def _opening(result: Breakdown) -> dict[str, list[str]]:
    said = {"Loss so far.": _loss_sentences(result), "Power.": _power_sentences(result)}
    if result.future is not None:
        said["How far to trust it."] = _trust_sentences(result.future)
    return said


def _loss_sentences(result: Breakdown) -> list[str]:
    series, last = result.series, result.losses.iloc[-1]
    whole = (
        f"From {series.said(series.age_h[0])} to {series.said(series.age_h[-1])}, a cell of {result.name} "
        f"{'lost' if last.total_mv >= 0 else 'gained'} {abs(last.total_mv):.1f} mV "
        f"at {last.at_a_cm2:.3g} A/cm²."
    )
    mv = {part: f"{_with_error(last, part)} mV" for part in MEASURED_PARTS | CURVE_PARTS}
    if last.ohmic_source != NOT_MEASURED:
        return [
            whole,
            f"Activation loss changed by {mv['activation']}, ohmic loss by {mv['ohmic']} "
            f"({SOURCES[last.ohmic_source]}) and transport loss by {mv['transport']} (90 % intervals).",
        ]
    return [
        whole,
        f"Activation loss changed by {mv['activation']}. Loss in proportion to current, which is ohmic or "
        f"transport, changed by {mv['proportional']}, and the bend at high current, which is transport, by "
        f"{mv['bend']} (90 % intervals).",
        "To tell ohmic loss from transport, give impedance spectra, or a resistance column, from about the "
        "ages of the first and the last curve.",
    ]


def _with_error(losses: pd.Series, part: str) -> str:
    return f"{losses[f'{part}_mv']:z.1f} ± {losses[f'{part}_mv_error']:.1f}"


def _power_sentences(result: Breakdown) -> list[str]:
    first, last, future = result.power.iloc[0], result.power.iloc[-1], result.future
    so_far = (
        f"At {last.current_a:.4g} A the stack's power went from {_watts(first.power_w)} to "
        f"{_watts(last.power_w)} W ({-last.loss_percent:+z.1f} %)."
    )
    if future is None:
        return [so_far, "A forecast needs a third curve."]
    rated = future.rated
    forecast = (
        f"If the duty stays as it was, at {result.series.said(future.age_h)} it will give about "
        f"{_watts(rated.power_w)} W "
        f"(90 % interval {_watts(rated.power_low_w)} to {_watts(rated.power_high_w)})."
    )
    return [so_far, forecast]


def _trust_sentences(future: Future) -> list[str]:
    if (trial := future.trial) is None:
        return ["Treat that forecast with caution: these curves do not suffice to test it."]
    tested = (
        f"Forecast from the curves before it, the last curve was missed by {trial.ours_mv:.1f} mV per cell. "
        f"A straight line missed by {trial.line_mv:.1f} mV, and no change by {trial.last_curve_mv:.1f} mV."
    )
    if future.lost_its_trial:
        caution = "Treat that forecast with caution: it lost its own test to a simpler rule."
        return [caution, tested, "Take another curve before you plan on it."]
    return [tested]


def _watts(power_w: float) -> str:
    return f"{power_w:,.0f}" if power_w >= 1000 else f"{power_w:.4g}"


def _impedance_sentences(result: Breakdown) -> list[str]:
    if result.impedance is None:
        return []
    quantities = {"hfr_mohm_cm2": "The high-frequency resistance", "arcs_mohm_cm2": "The arcs' resistance"}
    notes = []
    for name, subject in quantities.items():
        known = result.impedance[name].dropna().groupby("age_h").mean()
        if len(known):
            ends = [f"{known[age]:.1f} mΩ·cm² at {result.series.said(age)}" for age in known.index[[0, -1]]]
            notes.append(f"{subject} per cell was {' and '.join(dict.fromkeys(ends))}.")
    return notes


def loss_table(result: Breakdown) -> Block:
    """Each curve's losses. A part that was not told apart at some age is blank there."""
    losses = result.losses.iloc[1:]
    measured = losses.ohmic_source != NOT_MEASURED
    columns = {"age": losses.index.map(result.series.said), "in all": losses.total_mv}
    for parts, known in (MEASURED_PARTS, measured), (CURVE_PARTS, ~measured):
        for name, label in parts.items() if known.any() else ():
            said = losses.apply(_with_error, axis=1, part=name)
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


def curves_page(result: Breakdown) -> str:
    """The answer, the figures and the tables as one HTML page."""
    losses = plot_losses(result.losses, "Loss over age, with 90 % intervals", age_unit=result.series.age_unit)
    blocks: list[Block | Picture] = [
        answer(result),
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
                *_impedance_sentences(result),
                "A spectrum crosses the real axis at the ohmic resistance. Its arcs are charge transfer and "
                "gas transport, and are given apart only where a clear valley parts them.",
            ),
            Picture(plot_impedance(result), "A Nyquist plot for each age, and the resistances against age."),
            impedance_table(result),
        ]
    if result.notes:
        blocks += [heading("Notes on the files"), bullets(result.notes)]
    return page(f"Where the voltage went: {result.name}", blocks)
