"""How far a forecast can be trusted, for a reader who will read nothing else."""

from html import escape

from pemlife.forecast.life import RemainingLife
from pemlife.forecast.outlook import Outlook
from pemlife.forecast.words import listed
from pemlife.report.blocks import Block

LEAST_COVERAGE = 0.7  # of the hours, inside a band that should hold 90 %
MOST_ERROR_OVER_NAIVE = 1.25
WIDEST_RANGE = 4  # the far end of a life's interval over its near end


def verdict(result: Outlook) -> Block:
    """A grade, then how far ahead the model was tested beside how far ahead the answer lies."""
    grade = _grade(result)
    reasons = " ".join([*_reached(result), _test(result), *_distance(result), *_cautions(result)])
    return Block(f"<aside><strong>{escape(grade)}</strong> {escape(reasons)}</aside>", f"{grade} {reasons}")


def _ahead(result: Outlook) -> list[RemainingLife]:
    """The losses that are still to come, nearest first."""
    lives = [life for life in result.lives if life.median_operating_h != 0]
    return sorted(lives, key=lambda life: life.loss_percent)


def _failed_test(result: Outlook) -> str | None:
    """What went wrong when the model forecast this stack's own past, if anything did."""
    if result.scores is None:
        return None
    own = result.scores.loc[result.model]
    if own.coverage < LEAST_COVERAGE:
        return "the measurements often fell outside the band that it gave"
    if own.rmse > MOST_ERROR_OVER_NAIVE * result.scores.rmse.min():
        return "a simple rule did better"
    return None


def _grade(result: Outlook) -> str:
    ahead = _ahead(result)
    if result.lives and not ahead:
        return "The end of life is measured, not forecast."
    if result.tested_ahead_h is None:
        return "Do not plan on this forecast yet."
    if _failed_test(result):
        return "Treat this forecast with caution."
    if not ahead or _is_vague(ahead[0]) or _is_beyond_experience(ahead[0], result):
        return "Take this forecast as a rough guide."
    nearest = f"The forecast to a loss of {ahead[0].loss_percent:g} %"
    if (ahead[0].median_operating_h or 0) <= result.tested_ahead_h and not result.ageing.in_dip:
        return f"{nearest} is well supported."
    return f"{nearest} is fair; plan with its interval."


def _is_vague(life: RemainingLife) -> bool:
    if life.low_operating_h is None or life.high_operating_h is None:
        return True
    return life.high_operating_h > WIDEST_RANGE * life.low_operating_h


def _is_beyond_experience(life: RemainingLife, result: Outlook) -> bool:
    """Whether the life is longer than the history, with no earlier stacks to go by."""
    return life.further_than_history and not result.fitted.follows_earlier


def _reached(result: Outlook) -> list[str]:
    losses = [life.loss_percent for life in result.lives if life.median_operating_h == 0]
    return [f"The stack is past a loss of {max(losses):g} %."] if losses else []


def _test(result: Outlook) -> str:
    if result.tested_ahead_h is None:
        return "The log has too few hourly values to test the model on it."
    tested = f"On this stack's own past, the model was tested {result.tested_ahead_h:,} operating hours ahead"
    if failure := _failed_test(result):
        return f"{tested}, and {failure}."
    if result.scores is not None and result.scores.rmse.idxmin() != result.model:
        return f"{tested}, and it held up, though no better than a simple rule."
    return f"{tested}, and it held up."


def _distance(result: Outlook) -> list[str]:
    distances = []
    for life in _ahead(result):
        if life.median_operating_h is None:
            hours = f"more than {result.horizon_operating_h:,.0f}"
        else:
            hours = f"{life.median_operating_h:,.0f}"
        distances.append(f"{hours} operating hours ahead for a loss of {life.loss_percent:g} %")
    answer = "The answer" if result.at_present_duty is None else "Under the planned duty, the answer"
    return [f"{answer} lies {listed(distances)}."] if distances else []


def _cautions(result: Outlook) -> list[str]:
    said = []
    if result.health.failing_cells:
        said.append(f"Cell {result.health.failing_cells[0]} is falling fast, and could end the life sooner.")
    if result.ageing.in_dip:
        said.append("The log ends in a dip that may yet heal.")
    if result.findings:
        said.append("Read the findings below: they bear on the answer.")
    return said
