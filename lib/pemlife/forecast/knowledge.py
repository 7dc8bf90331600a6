"""What a forecaster may know besides the history: a planned duty, and finished stacks of the same kind."""

from dataclasses import dataclass, field

import numpy as np

from pemlife.core import FloatArray


@dataclass(frozen=True)
class Plan:
    """A duty from the origin on, per operating hour, in the terms of `Indicator.duty`.

    `runs_h` are the hours from one start to the next, and `running_share` the share of the calendar that they
    fill. Without them, stops keep their present rhythm, unless the plan runs far longer than that, for
    `unbroken_h`. `loads_a` are equally common currents. `overload` is their mean over the highest load that
    the stack has seen, with the lower ones counted as that load; `outlook` sets it.
    """

    load_changes: float
    idle_h: float
    high_load_h: float
    runs_h: tuple[float, ...] = ()
    running_share: float | None = None
    unbroken_h: float = 0.0
    loads_a: tuple[float, ...] = field(default=(), repr=False)
    overload: float = 1.0


@dataclass(frozen=True)
class EarlierStack:
    """One finished stack. `trend` is its RPLR long after any stop, at each of `ages_h`.

    `exposure` has the starts, load changes, idle hours and hours at high load up to each of those ages,
    and `wear_evidence` what its changes of duty say about their cost.
    """

    ages_h: FloatArray
    trend: FloatArray
    exposure: FloatArray
    wear_evidence: FloatArray | None
    recovery: FloatArray
    runs_h: FloatArray


@dataclass(frozen=True, repr=False)
class Earlier:
    """Finished stacks of one kind, and the time constant of their recoveries."""

    stacks: tuple[EarlierStack, ...]
    fade_h: float

    @property
    def seen_to_h(self) -> float:
        """The median age at which their records end."""
        return float(np.median([stack.ages_h[-1] for stack in self.stacks]))

    def __repr__(self) -> str:
        lengths = ", ".join(f"{stack.ages_h[-1]:,.0f}" for stack in self.stacks)
        return f"Earlier stacks, run for {lengths} operating hours"
