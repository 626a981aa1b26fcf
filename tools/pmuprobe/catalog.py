"""The checks that the kernel was built with."""
from dataclasses import dataclass

from .paths import artifact


@dataclass(frozen=True)
class Check:
    name: str
    kind: str
    group: str
    summary: str
    source: str


def checks() -> list[Check]:
    """In running order."""
    return [Check(*line.split("\t")) for line in artifact("checks.tsv").read_text().splitlines()]
