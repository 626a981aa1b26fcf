"""What `run` and `show` say about one log."""
from ..log.model import Run
from . import ibs, interrupts, machine, results, virtual
from .document import Section
from .verdict import verdict


def details(run: Run) -> list[Section]:
    return [
        machine.identity(run),
        machine.units(run),
        interrupts.ledger(run),
        interrupts.handler(run),
        ibs.sweep(run),
        results.skipped(run),
        results.failures(run),
        *results.findings(run),
        virtual.missing_pmu(run),
        virtual.host_causes(run),
    ]


def summary(run: Run) -> list[Section]:
    """The verdict comes last, where a terminal leaves it in sight."""
    return [*details(run), verdict(run)]
