"""`python -m pemlife.studies NAME...` runs studies again and replaces their tables under data/."""

from argparse import ArgumentParser, RawDescriptionHelpFormatter
from collections.abc import Sequence
from pathlib import Path

from pemlife.core import InputError, shipped
from pemlife.studies import (
    alarms,
    campaigns,
    experiments,
    fleets,
    left_out,
    networks,
    one_step,
    paper_models,
    planning,
)
from pemlife.studies.recorded import COMMAND, record

MODULES = (alarms, campaigns, experiments, fleets, left_out, networks, one_step, paper_models, planning)
RECORDINGS = {each.name: each for module in MODULES for each in module.RECORDINGS}


def main(arguments: Sequence[str] | None = None) -> None:
    parser = ArgumentParser(
        COMMAND,
        description="Run studies again and replace their tables.",
        epilog="\n".join(f"{each.name}\n    {each.about}" for each in RECORDINGS.values()),
        formatter_class=RawDescriptionHelpFormatter,
    )
    parser.add_argument("names", nargs="+", choices=list(RECORDINGS), metavar="NAME", help="listed below")
    parser.add_argument("--out", type=Path, default=shipped("data"), help="another folder for NAME.csv")
    options = parser.parse_args(arguments)
    for name in options.names:
        try:
            table = RECORDINGS[name].run()
        except InputError as error:
            parser.exit(2, f"{error}\n")
        record(options.out, f"{name}.csv", table, RECORDINGS[name].about, f"{COMMAND} {name}")
        print(f"Wrote {options.out / name}.csv.")


if __name__ == "__main__":
    main()
