"""The checks that the kernel and pmuprobe-linux were built with."""
from dataclasses import dataclass

from .paths import artifact


@dataclass(frozen=True)
class Check:
    name: str
    kind: str
    group: str
    summary: str
    source: str


def checks(of_linux: bool = False) -> list[Check]:
    """Returns the checks in the order in which they run."""
    table = artifact("linux-checks.tsv" if of_linux else "checks.tsv")
    return [Check(*line.split("\t")) for line in table.read_text().splitlines()]
