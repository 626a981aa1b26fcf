"""What `run` and `show` say about one log."""
from collections.abc import Sequence

from ..log.model import Run
from . import ibs, interrupts, machine, measure, results, virtual
from .document import Section
from .verdict import verdict


def details(run: Run, findings: Sequence[Section] = ()) -> list[Section]:
    return [
        machine.identity(run),
        machine.units(run),
        interrupts.ledger(run),
        interrupts.handler(run),
        ibs.sweep(run),
        *measure.sections(run),
        results.skipped(run),
        results.failures(run),
        *findings,
        virtual.missing_pmu(run),
        virtual.host_causes(run),
    ]


def summary(run: Run) -> list[Section]:
    """The verdict comes last, where a terminal leaves it in sight."""
    return [*details(run, results.findings(run)), verdict(run)]
