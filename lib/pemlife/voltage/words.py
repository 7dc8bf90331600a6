"""Where the voltage went, in sentences that claim no more than the measurements can tell."""

from typing import TYPE_CHECKING

import pandas as pd

from pemlife.voltage.ohmic import NOT_MEASURED

if TYPE_CHECKING:
    from pemlife.voltage.breakdown import Breakdown

SOURCES = {
    "column": "measured along the curves",
    "spectrum": "measured by impedance",
    "interpolated": "interpolated between measurements at other ages",
    "extrapolated": "carried on from measurements at other ages",
}


def sentences(result: "Breakdown") -> list[str]:
    """The losses, the spectra and the power, in that order."""
    return [*loss_sentences(result), *impedance_sentences(result), *power_sentences(result)]


def loss_sentences(result: "Breakdown") -> list[str]:
    series, last = result.series, result.losses.iloc[-1]

    def said(name: str) -> str:
        return f"{last[f'{name}_mv']:z.1f} ± {last[f'{name}_mv_error']:.1f} mV"

    whole = (
        f"From {series.said(series.age_h[0])} to {series.said(series.age_h[-1])}, a cell "
        f"{'lost' if last.total_mv >= 0 else 'gained'} {abs(last.total_mv):.1f} mV "
        f"at {last.at_a_cm2:.3g} A/cm²."
    )
    if last.ohmic_source != NOT_MEASURED:
        return [
            whole,
            f"Activation loss changed by {said('activation')}, ohmic loss by {said('ohmic')} "
            f"({SOURCES[last.ohmic_source]}) and transport loss by {said('transport')} (90 % intervals).",
        ]
    return [
        whole,
        f"Activation loss changed by {said('activation')}. Loss in proportion to current, which is ohmic or "
        f"transport, changed by {said('proportional')}, and the bend at high current, which is transport, by "
        f"{said('bend')} (90 % intervals).",
        "A curve cannot tell which of the two the proportional part is. That takes impedance spectra, or a "
        "resistance column, from about the ages of the first and the last curve.",
    ]


def impedance_sentences(result: "Breakdown") -> list[str]:
    if result.impedance is None:
        return []
    quantities = {"hfr_mohm_cm2": "The high-frequency resistance", "arcs_mohm_cm2": "The arcs' resistance"}
    by_age = result.impedance[list(quantities)].groupby("age_h").mean()
    notes = []
    for name, subject in quantities.items():
        known: pd.Series = by_age[name].dropna()
        if len(known):
            ends = [f"{known[age]:.1f} mΩ·cm² at {result.series.said(age)}" for age in known.index[[0, -1]]]
            notes.append(f"{subject} per cell was {' and '.join(dict.fromkeys(ends))}.")
    return notes


def power_sentences(result: "Breakdown") -> list[str]:
    first, last, future = result.power.iloc[0], result.power.iloc[-1], result.future
    so_far = (
        f"At {last.current_a:.4g} A the stack's power went from {_watts(first.power_w)} to "
        f"{_watts(last.power_w)} W ({-last.loss_percent:+z.1f} %)."
    )
    if future is None:
        return [so_far, "A forecast needs a third curve."]
    rated, trial = future.rated, future.trial
    forecast = (
        f"If the duty stays as it was, at {result.series.said(future.age_h)} it will give "
        f"{_watts(rated.power_w)} W "
        f"(90 % interval {_watts(rated.power_low_w)} to {_watts(rated.power_high_w)})."
    )
    if trial is None:
        return [so_far, forecast, "These curves do not suffice to test that forecast."]
    tested = (
        f"As a test, the last curve was forecast from those before it. That missed by {trial.ours_mv:.1f} mV "
        f"per cell; a straight line missed by {trial.line_mv:.1f} mV, and no change by "
        f"{trial.last_curve_mv:.1f} mV."
    )
    return [so_far, forecast, tested]


def _watts(power_w: float) -> str:
    return f"{power_w:,.0f}" if power_w >= 1000 else f"{power_w:.4g}"
