"""How an emulated run ended, from the emulator's report (tools/emulator/machine/outcome.c)."""
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

REPORT = "emulator-report"
NOTES = ("unmodelled", "approximated", "simulated", "clocked", "sampled")


class Event(NamedTuple):
    code: int  # This is the event select, without the ring, enable and INT bits.
    response: int = 0  # for Intel's offcore events
    # An offcore event counts these, if it is modelled. The bits are the details of
    # tools/emulator/details.h, from DETAIL_L1_LOAD_MISSES on.
    details: int = 0


@dataclass(frozen=True)
class Outcome:
    """If QEMU was ended from outside, only the events are known. Clocks are in TSC ticks."""

    fatal: str | None = None
    status: int | None = None  # what the guest wrote to port 0xf4, or 0 if it powered off
    unmodelled: tuple[Event, ...] = ()  # These counted nothing.
    approximated: tuple[Event, ...] = ()  # These have made-up counts.
    simulated: tuple[Event, ...] = ()
    clocked: bool = False  # Cycles were counted.
    sampled: bool = False  # Samples told of hits, misses or mispredictions.
    instructions: int = 0  # This many really ran, on all CPUs together.
    skipped_instructions: int = 0  # These were in the skipped laps of wait loops.
    exits: int = 0
    clock: int = 0  # This is the clock of the CPU that took longest.
    startup_clock: int = 0  # This is `clock` at the moment when the last CPU was started.
    tsc_hz: int = 0

    @property
    def halted(self) -> bool:
        return (self.fatal or "").startswith("every CPU is halted")

    def triple_fault_on(self, cpu: int) -> bool:
        return (self.fatal or "").startswith(f"triple fault on CPU {cpu} ")

    @property
    def unmodelled_note(self) -> str:
        """Names the events whose counts were not exact. It is empty if there are none."""
        false = self.unmodelled + self.approximated
        kinds = {"are not modelled, so their counts mean nothing": false,
                 "were simulated": self.simulated}
        return "; ".join(f"these events {what}: {', '.join(f'r{event.code:x}' for event in events)}"
                         for what, events in kinds.items() if events)


def outcome(workdir: Path) -> Outcome:
    report = workdir / REPORT
    lines = report.read_text().split("\n")[:-1] if report.exists() else []
    events: dict[str, list[Event]] = {note: [] for note in NOTES}
    fatal, figures = None, {}
    for key, _, value in (line.partition("=") for line in lines):
        if key == "forget":
            events = {note: [] for note in NOTES}
        elif key in NOTES:
            events[key].append(Event(*map(int, value.split(","))))
        elif key == "fatal":
            fatal = value
        else:
            figures[key] = int(value)
    return Outcome(fatal=fatal, unmodelled=tuple(events["unmodelled"]),
                   approximated=tuple(events["approximated"]), simulated=tuple(events["simulated"]),
                   clocked=bool(events["clocked"]), sampled=bool(events["sampled"]), **figures)
