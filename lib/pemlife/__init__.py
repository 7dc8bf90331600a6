"""Ageing, remaining life and next voltage of PEM fuel cell stacks.

    import pemlife

    health = pemlife.indicator("bench.csv")
    print(pemlife.outlook(health, loss_percent=[5, 10]))

Each name loads its module when it is first used, so that a job loads only what it needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING

_HOMES = {
    "InputError": "core",
    "fetch": "logs.registry",
    "read_curve": "logs.read",
    "read_log": "logs.read",
    "indicator": "health.rplr",
    "backtest": "forecast.backtest",
    "benchmark": "studies.benchmark",
    "history_of": "forecast.outlook",
    "outlook": "forecast.outlook",
    "sentences": "report.answer",
    "plot_outlook": "plots.outlook",
    "earlier_stacks": "campaign.earlier",
    "plan_of": "campaign.duty",
    "compare": "campaign.comparison",
    "fleet": "campaign.fleet",
    "stack_report": "report.stack",
    "Cell": "voltage.cell",
    "read_cell": "voltage.cell",
    "fit_curve": "voltage.fit",
    "stack_voltage_v": "voltage.model",
    "fit_series": "voltage.ageing",
    "forecast_curve": "voltage.ageing",
    "track_losses": "voltage.ageing",
    "breakdown": "voltage.breakdown",
    "fit_tracker": "voltage.tracker",
    "Monitor": "voltage.tracker.monitor",
}

if TYPE_CHECKING:  # the same names, for editors and type checkers
    from pemlife.campaign.comparison import compare as compare
    from pemlife.campaign.duty import plan_of as plan_of
    from pemlife.campaign.earlier import earlier_stacks as earlier_stacks
    from pemlife.campaign.fleet import fleet as fleet
    from pemlife.core import InputError as InputError
    from pemlife.forecast.backtest import backtest as backtest
    from pemlife.forecast.outlook import history_of as history_of
    from pemlife.forecast.outlook import outlook as outlook
    from pemlife.health.rplr import indicator as indicator
    from pemlife.logs.read import read_curve as read_curve
    from pemlife.logs.read import read_log as read_log
    from pemlife.logs.registry import fetch as fetch
    from pemlife.plots.outlook import plot_outlook as plot_outlook
    from pemlife.report.answer import sentences as sentences
    from pemlife.report.stack import stack_report as stack_report
    from pemlife.studies.benchmark import benchmark as benchmark
    from pemlife.voltage.ageing import fit_series as fit_series
    from pemlife.voltage.ageing import forecast_curve as forecast_curve
    from pemlife.voltage.ageing import track_losses as track_losses
    from pemlife.voltage.breakdown import breakdown as breakdown
    from pemlife.voltage.cell import Cell as Cell
    from pemlife.voltage.cell import read_cell as read_cell
    from pemlife.voltage.fit import fit_curve as fit_curve
    from pemlife.voltage.model import stack_voltage_v as stack_voltage_v
    from pemlife.voltage.tracker import fit_tracker as fit_tracker
    from pemlife.voltage.tracker.monitor import Monitor as Monitor
else:
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'pemlife' has no attribute {name!r}")
        return getattr(import_module(f"pemlife.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
