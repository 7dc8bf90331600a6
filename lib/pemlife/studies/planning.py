"""What earlier stacks and a planned duty add to a forecast, on simulated stacks and on real records."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import product

import pandas as pd

from pemlife.campaign.earlier import learn_from
from pemlife.forecast.backtest import backtest
from pemlife.forecast.history import History
from pemlife.forecast.knowledge import Plan
from pemlife.forecast.life import HOLD_H, end_of_life_h
from pemlife.forecast.models import DEFAULT
from pemlife.forecast.scores import origin_scores
from pemlife.logs.simulate import DUTY_TERMS, Life, simulate_changing_duty, simulate_kind
from pemlife.parallel import parallel_map
from pemlife.studies import scorecard
from pemlife.studies.lives import LOSS, Case, life_ratios, runs_to_failure
from pemlife.studies.recorded import Recording

LINE = "line-half"


def history_of_life(life: Life) -> History:
    return History(life.time_h, life.rplr, life.time_h[-1] + 0.5, life.stops_h)


def _end_h(life: Life) -> float:
    return float(end_of_life_h(life.time_h, life.rplr, 100 * LOSS, HOLD_H)[0])


def _young_stack(seed: int) -> pd.DataFrame:
    young, *finished = simulate_kind(seed)
    past = history_of_life(young).until(round(_end_h(young) / 10))
    alone = Case("young", str(seed), past, _end_h(young) - past.origin_h)
    tables = [life_ratios({LINE: LINE, "alone": DEFAULT}, [alone])]
    for count in (1, 4):
        with_earlier = replace(past, earlier=learn_from([history_of_life(life) for life in finished[:count]]))
        tables.append(life_ratios({f"with {count} earlier": DEFAULT}, [replace(alone, past=with_earlier)]))
    return pd.concat(tables)


def like_study(seeds: Sequence[int]) -> pd.DataFrame:
    """Life to a 10 % loss, forecast at a tenth of it, alone and with earlier stacks of the kind."""
    return pd.concat(parallel_map(_young_stack, seeds, "kinds"))


def cells_of_one_kind() -> pd.DataFrame:
    """Each real battery cell that has others of its kind, forecast alone and with those as earlier stacks."""
    with_earlier = runs_to_failure(like=True)
    alone = [replace(case, past=replace(case.past, earlier=None)) for case in with_earlier]
    without = life_ratios({"line-quarter": "line-quarter", "alone": DEFAULT}, alone)
    return pd.concat([without, life_ratios({"with the others": DEFAULT}, with_earlier)])


def _changed_duty(seed: int) -> pd.DataFrame:
    term, planned = list(product(DUTY_TERMS, ("gentle", "harsh")))[seed % (2 * len(DUTY_TERMS))]
    tables = []
    for seen, both_seen in (("both duties", True), ("only the other duty", False)):
        stack = simulate_changing_duty(seed, term, planned, both_seen)
        plan = Plan(**stack.duty.drop(columns="time_h").iloc[-1])
        past = replace(history_of_life(stack.life), duty=stack.duty, plan=plan).until(stack.origin_h)
        case = Case(term, str(seed), past, _end_h(stack.life) - stack.origin_h)
        tables.append(life_ratios({f"{seen}, {model}": model for model in (DEFAULT, LINE)}, [case]))
    return pd.concat(tables)


def duty_study(seeds: Sequence[int]) -> pd.DataFrame:
    """Life to a 10 % loss under a planned duty, which the history has or has not seen.

    The interval allows for changes of rate that these stacks lack, so it is wider than they need.
    """
    return pd.concat(parallel_map(_changed_duty, seeds, "duties"))


def _far_error(record: History, model: str, origins_h: Sequence[float]) -> float:
    return 1000 * origin_scores(backtest(record, [model], origins_h, record.span_h, workers=1)).rmse.mean()


def one_real_stack_for_the_other() -> pd.DataFrame:
    """The benchmark's far RMSE in thousandths: FC2 with FC1 as its earlier stack, and the reverse."""
    rows = {}
    for young, finished in (("FC2", "FC1"), ("FC1", "FC2")):
        alone = scorecard.stack_record(young)
        with_earlier = replace(alone, earlier=learn_from([scorecard.stack_record(finished)]))
        tenth_h, usual_h = [round(alone.time_h[-1] / 10)], list(scorecard.origins_h(alone))
        for when, origins_h in (("at a tenth", tenth_h), ("over the 25 origins", usual_h)):
            rows[f"{young}, {when}"] = {
                "drift": _far_error(alone, "drift", origins_h),
                "alone": _far_error(alone, DEFAULT, origins_h),
                "with the other": _far_error(with_earlier, DEFAULT, origins_h),
            }
    return pd.DataFrame(rows).T.rename_axis("stack")


RECORDINGS = (
    Recording(
        "simulated-like",
        "Simulated young stacks, with and without earlier ones.",
        partial(like_study, range(200)),
    ),
    Recording("simulated-duty", "Simulated stacks under a planned duty.", partial(duty_study, range(200))),
)
