"""The records of the checks `replay` and `explore`."""
import re
from dataclasses import dataclass

from ..log.model import Record, Run, to_number
from . import steps
from .steps import Step


@dataclass(frozen=True)
class Replayed:
    """One step, with what it read and what it was required to read."""

    step: Step
    record: Record

    @property
    def bounds(self) -> tuple[int, int] | None:
        least, _, most = self.record.text("required").partition("..")
        return _pair(least, most)

    @property
    def bits(self) -> tuple[int, int] | None:
        """The required value, and the mask of the bits that must match it."""
        value, _, mask = self.record.text("required").partition("/")
        return _pair(value, mask)


def _pair(first: str, second: str) -> tuple[int, int] | None:
    one, other = to_number(first), to_number(second)
    return None if one is None or other is None else (one, other)


@dataclass(frozen=True)
class Case:
    """A disagreement, shrunk."""

    record: Record
    steps: list[Step]

    @property
    def known(self) -> str:
        return self.record.text("known")

    @property
    def name(self) -> str:
        words = re.findall("[a-z0-9]+", (self.known or self.record.text("wrong")).lower())
        return "-".join(words)[:80] or "case"

    @property
    def sentence(self) -> str:
        seen = f"At step {self.record.text('at')}, {self.record.text('wrong')}."
        return f"{seen} {rate(self.record)}".strip()


def rate(record: Record) -> str:
    strikes, runs = record.number("strikes"), record.number("runs")
    if not strikes:
        return f"It came once, and not in {runs} more runs, so it may need an earlier sequence."
    if strikes == runs:
        return "It came in every run." * (runs != 1)
    return f"It strikes now and then: in {strikes} of {runs} runs."


def totals(run: Run, check: str) -> Record:
    return next((record for record in run.data(check) if "slack" in record), Record("data", {}))


def replayed(run: Run) -> list[Replayed]:
    return [Replayed(step, record) for record in run.data("replay")
            for step in steps.from_kernel(record.text("does"))]


def cases(run: Run) -> list[Case]:
    return [Case(record, [step for part in run.data("explore", case=record["case"])
                          for step in steps.from_kernel(part.text("does"))])
            for record in run.data("explore") if "case" in record and "wrong" in record]
