"""`pemlife fetch`: download a public data set."""

from pemlife.logs.registry import fetch


def run(name: str) -> str:
    return str(fetch(name))
