"""An outlook in plain sentences, for the terminal and the report alike."""

from pemlife.forecast.life import RemainingLife
from pemlife.forecast.outlook import Outlook
from pemlife.forecast.scores import model_scores, origin_scores


def ageing_sentences(result: Outlook) -> list[str]:
    """The loss so far, how much of it would come back, and the rate of the rest."""
    state = result.ageing
    verb = "lost" if state.loss_percent >= 0 else "gained"
    said = [
        f"By {result.history.origin_h:,.0f} h the stack has {verb} {abs(state.loss_percent):.2f} % "
        "against its reference power."
    ]
    if state.recoverable_share is not None:
        said.append(f"A stop would give back about {100 * state.recoverable_share:.0f} % of that loss.")
    median, low, high = state.rate_percent_per_kh
    rate = f"{median:z.2f} % in 1,000 h (90 % interval {low:z.2f} to {high:z.2f})"
    if state.rate_uv_per_h_per_cell is None:
        rate += "; give the number of cells to have it in µV/h per cell"
    else:
        median, low, high = state.rate_uv_per_h_per_cell
        rate += f", or {median:z.1f} µV/h per cell ({low:z.1f} to {high:z.1f})"
    if state.rate_percent_per_kh[0] <= 0:
        return [*said, f"No irreversible loss shows at present; its rate is {rate}."]
    return [*said, f"Irreversible loss now grows by {rate}."]


def life_sentence(life: RemainingLife, result: Outlook) -> str:
    """The remaining life to one loss."""
    name, horizon = f"A loss of {life.loss_percent:g} %", f"{len(result.forecast.time_h):,} h"
    if life.status == "already_reached":
        return f"{name} is already reached."
    if life.status == "not_reached":
        text = f"{name} is not reached within the horizon of {horizon}"
        if life.low_h is not None:
            text += f" on most paths; {100 * life.probability:.0f} % reach it, some in {life.low_h:,.0f} h"
        text += "."
    elif life.median_h == 0:
        text = f"{name} has just been passed, and will probably hold: no life is left to count on."
    else:
        high = f"beyond {horizon}" if life.high_h is None else f"{life.high_h:,.0f} h"
        text = f"{name} is about {life.median_h:,.0f} h away (90 % interval {life.low_h:,.0f} h to {high})."
    if life.further_than_history:
        text += " That is further ahead than the history is long, so take it as a rough guide."
    if life.earlier_h is not None:
        text += f" The stack was past this loss once before, from {life.earlier_h:,.0f} h, and recovered."
    return text


def trust_sentences(result: Outlook) -> list[str]:
    """How the model did on this history, and what the forecast assumes."""
    history, stops = result.history, len(result.ageing.past_stops_h)
    if result.trials is None:
        said = ["The model has not been tested on this history: a backtest needs more hours."]
    else:
        scores = model_scores(origin_scores(result.trials))
        own, error = scores.loc[result.model], 100 * scores.rmse
        said = [
            f"From {result.trials.origin_h.nunique()} earlier origins in this history, the {result.model} "
            f"model was off by {error[result.model]:.2f} % of power (RMSE), beside {error['drift']:.2f} % "
            f"for drift and {error['last-value']:.2f} % for the last value. "
            f"Its 90 % band held {100 * own.coverage:.0f} % of the hours."
        ]
        if own.rmse > scores.rmse.min():
            said.append("A naive forecast did better here, so rely on the band more than on the curve.")
    if history.stops_h is None:
        said.append(
            f"No stops were given. The log shows {stops} sharp recover{'y' if stops == 1 else 'ies'}; "
            "future ones are uncertain."
        )
    if result.ageing.in_dip:
        said.append("The log ends in a dip, which may heal or may last. A later forecast will tell which.")
    if history.origin_h - history.time_h[-1] > 24:
        said.append(f"The last usable hour is {history.time_h[-1]:,.0f} h; ageing is taken to go on since.")
    return [
        *said,
        f"Life ends when a loss holds for {result.hold_h:g} h.",
        "The forecast assumes that the duty stays as it was.",
    ]


def sentences(result: Outlook) -> list[str]:
    """The whole answer."""
    lives = [life_sentence(life, result) for life in result.lives]
    return [*ageing_sentences(result), *lives, *trust_sentences(result)]
