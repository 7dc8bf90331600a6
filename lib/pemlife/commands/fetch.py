"""`pemlife fetch`: download a public data set."""

from typing import Annotated

from pemlife.commands.options import Option
from pemlife.logs.registry import fetch

EXAMPLES = ("fetch phm2014",)


def run(name: Annotated[str, Option("NAME", "A data set, such as phm2014.")]) -> str:
    return str(fetch(name))
