"""`--trace`: a line for each access to the PMU, overflow and delivery."""
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from pathlib import Path

from ...outputs import GrowingFile
from ...text import printable
from ..machine import Tap
from . import access, journal
from .crash import exception_words, vector_words
from .delivery import NMI, Delivery, Step, is_pmi_signal
from .journal import Flag, Interruption, Kind, Record, counter_name
from .symbols import Symbols

HEADING = "CPU      position  ring  what happened on the emulated PMU, and where"
REMEMBERED_PLACES = 4096
SIGNALS = {
    Step.MERGED: "merges with the one that is waiting",
    Step.MASKED: "is lost: LVTPC is masked",
    Step.MASKED_IN_HANDLER: "is lost: LVTPC is masked, and the handler is still running",
    Step.APIC_DISABLED: "is lost: the APIC is disabled",
    Step.ILLEGAL: "is lost: LVTPC has an illegal vector or mode",
    Step.DROPPED: "is dropped by an injected fault",
}


def _access(record: Record) -> str:
    if not record.has(Flag.FAILED):
        note = access.meaning(record)
    elif record.kind == Kind.APIC_PAGE:
        note = "ignored: the APIC is not in xAPIC mode"
    else:
        note = ", for ".join(filter(None, ["#GP", access.refused_bits(record)]))
    return access.words(record) + f" [{note}]" * bool(note)


def _accepted(signal: Record) -> str:
    entry = signal.values[0]
    masking = "; the CPU masks LVTPC" * signal.has(Flag.MASKS)
    return f"PMI reaches the APIC [{access.lvt_words(entry)}]{masking}"


class Trace:
    """Writes the trace. An older file of that name stays until the machine has ended."""

    def __init__(self, path: str, symbols: Symbols, stack: ExitStack) -> None:
        self._place = lru_cache(REMEMBERED_PLACES)(symbols.place)
        self._deliveries: dict[int, Delivery] = defaultdict(Delivery)
        self._file, self._heading = GrowingFile(path, stack), f"{HEADING}\n"
        stack.callback(self._tell_if_cut, path)

    def _tell_if_cut(self, path: str) -> None:
        if self._file.older_file_kept and not self._heading:
            print(printable(f"pmuprobe: {path} is left as it was, and the trace so far is in "
                            f"{self._file.so_far}"), file=sys.stderr)

    def _entry(self, entry: Record, step: Step | None) -> str | None:
        target = ("which has no gate in the IDT" if entry.has(Flag.FAILED)
                  else f"to {self._place(entry.values[2])}")
        if step:
            return f"PMI delivered as {vector_words(entry)}, {target}"
        if entry.values[0] == Interruption.EXCEPTION and entry.has(Flag.FAILED):
            return f"{exception_words(entry)}, {target}"
        return f"NMI, not from LVTPC, {target}" if entry.number == NMI else None

    def _event(self, record: Record) -> str | None:
        delivery = self._deliveries[record.cpu]
        step = delivery.follow(record)
        if record.kind in (Kind.MSR, Kind.APIC_PAGE):
            # The EOIs of a timer would bury the rest.
            wanted = (access.msr_of(record) != access.EOI or delivery.in_handler
                      or record.has(Flag.FAILED))
            return _access(record) if wanted else None
        if record.kind == Kind.OVERFLOW:
            return f"{counter_name(record.number)} overflows" + (
                ", for PEBS" if record.has(Flag.PRECISE) else
                "" if record.has(Flag.RAISES) else ", and asks for no PMI")
        if is_pmi_signal(record):
            return f"PMI {SIGNALS[step]}" if step in SIGNALS else _accepted(record)
        if record.kind == Kind.SIGNAL:
            return f"IBS interrupt reaches the APIC [{access.lvt_words(record.values[0])}]"
        if record.kind == Kind.ENTRY:
            return self._entry(record, step)
        if record.kind == Kind.END:
            return "end" + ", with a PMI still waiting" * bool(delivery.waiting)
        return "IRET from the PMI's handler" if step else None

    def add(self, record: Record) -> None:
        if event := self._event(record):
            # The state in an IRET's record is that of the code to which it returns.
            ring = 3 if record.has(Flag.USER) and record.kind != Kind.IRET else 0
            self._file.add(f"{self._heading}{record.cpu:3}  {record.instructions:12}  {ring:4}  "
                           f"{event}  @ {self._place(record.rip)}\n")
            self._heading = ""
        if record.kind == Kind.END:
            self._file.finish()


@contextmanager
def tracing(path: str | None, kernel: Path | None = None) -> Iterator[Tap | None]:
    """With no path there is no tap, and the emulator keeps no journal."""
    if path is None:
        yield None
        return
    with ExitStack() as stack:
        yield stack.enter_context(journal.tapped([Trace(path, Symbols(kernel), stack).add]))
