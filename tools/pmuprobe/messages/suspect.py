"""Whom to suspect. It takes a complaint, a disagreement or a failed check to name anyone."""
from dataclasses import dataclass

from ..knowledge.findings import told
from ..knowledge.hypervisors import hypervisor
from ..log.model import Run, Verdict
from .agreement import Agreement
from .messages import Message
from .reader import LinuxView


@dataclass(frozen=True)
class Suspect:
    """`finding` is the finding of the log that explains Linux's complaint, if one does."""

    name: str
    finding: str = ""


def explaining_findings(message: Message, run: Run | None) -> list[str]:
    return [name for name in message.entry.findings if run and name in told(run)]


def without_log(linux: LinuxView) -> Suspect:
    if not linux.complaints:
        return Suspect("unknown" if linux.unknown_lines else "none")
    return Suspect(linux.complaints[0].entry.blames)


def beside_log(agreement: Agreement) -> Suspect:
    run, linux = agreement.run, agreement.linux
    if run.damage:
        return Suspect("unknown")
    differing = {row.what for row in agreement.disagreements}
    # A guest is often shown another model than its host's, but never another vendor.
    only_linux_is_a_guest = bool(linux.machine.product) and not hypervisor(run)
    if only_linux_is_a_guest and differing and "cpu vendor" not in differing:
        return Suspect("hypervisor")
    if any(what.startswith("cpu ") for what in differing):
        return Suspect("other-machine")
    for message in linux.complaints:
        for finding in explaining_findings(message, run):
            return Suspect(message.entry.findings[finding], finding)
    if run.through_linux:
        # This log went through Linux too, and so neither clears nor accuses the hardware.
        return Suspect("unknown") if run.status and not linux.complaints else without_log(linux)
    if run.counts[Verdict.FAIL]:
        return Suspect("hardware")
    if run.status:
        return Suspect("unknown")
    if not linux.complaints:
        return Suspect("linux" if differing else "none")
    entry = linux.complaints[0].entry
    if entry.blames == "unknown":
        return Suspect("hypervisor" if only_linux_is_a_guest and entry.cleared == "linux"
                       else entry.cleared)
    return Suspect(entry.blames)
