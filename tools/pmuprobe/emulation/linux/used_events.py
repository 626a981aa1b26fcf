"""What a user must know of the events that a command has counted."""
from dataclasses import dataclass

from ...cpu.cpuid import Cpuid
from ..machine.event_names import perf_names
from ..machine.outcome import Event, Outcome

ALLOWING = "--allow-unmodelled"
# Linux selects these events itself and never reads them: three for an erratum of Nehalem, and one
# that joins two of AMD's counters.
LINUX_OWN = {Event(0xB1), Event(0xB5), Event(0xD2), Event(0xF_0000_00FF)}


@dataclass(frozen=True)
class UsedEvents:
    remarks: list[str]
    refused: bool


def used_events(cpuid: Cpuid, outcome: Outcome, allowed: bool) -> UsedEvents:
    false = [event for event in outcome.unmodelled + outcome.approximated if event not in LINUX_OWN]
    names = perf_names(cpuid, (event for event in outcome.simulated if event not in false))
    simulated = ", ".join([*names, *["the hits and misses in samples"] * outcome.sampled])
    modelled = [*[f"simulated from the program's addresses and branches: {simulated}"]
                * bool(simulated),
                *["cycles are the model's clock, not a CPU's"] * bool(simulated or outcome.clocked),
                *["latencies in samples are not modelled"] * outcome.sampled]
    remarks = ["; ".join(modelled)] if modelled else []
    if false:
        remarks.append("not modelled, so their counts mean nothing: "
                       + ", ".join(perf_names(cpuid, false))
                       + ("" if allowed else f". Leave them out, or give {ALLOWING}"))
    return UsedEvents(remarks, bool(false) and not allowed)
