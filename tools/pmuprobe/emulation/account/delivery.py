"""Follows one CPU's PMIs from the APIC to the handler's IRET."""
from enum import Enum, auto

from ...decode.control import FIRST_LEGAL_VECTOR, LVT_FIXED, LVT_NMI
from .access import LVT_MASK, LVT_VECTOR, LVTPC, X2APIC_MSRS, lvt_mode
from .journal import Flag, Interruption, Kind, Record

NMI = 2


class Step(Enum):
    """What a record means for a PMI."""

    WAITING = auto()  # The APIC took the PMI.
    MERGED = auto()  # An earlier PMI was still waiting.
    MASKED = auto()
    MASKED_IN_HANDLER = auto()
    APIC_DISABLED = auto()
    ILLEGAL = auto()  # LVTPC has a mode or vector that interrupts nobody
    DROPPED = auto()  # An injected fault dropped the PMI.
    NO_GATE = auto()
    DELIVERED = auto()
    RETURNED = auto()


def is_pmi_signal(record: Record) -> bool:
    """The other signals are IBS's."""
    return record.kind == Kind.SIGNAL and X2APIC_MSRS[record.number] == LVTPC


def vector_of(entry: int) -> int | None:
    if lvt_mode(entry) == LVT_NMI:
        return NMI
    legal = lvt_mode(entry) == LVT_FIXED and entry & LVT_VECTOR >= FIRST_LEGAL_VECTOR
    return entry & LVT_VECTOR if legal else None


class Delivery:
    def __init__(self) -> None:
        self.waiting: dict[int, Record] = {}  # signals, by vector
        self.signal: Record | None = None  # This signal raised the latest delivered PMI.
        self.entry: Record | None = None  # This entry began that PMI's handler.
        self._depth = 0  # This many handlers are open, counting from the PMI's.

    @property
    def in_handler(self) -> bool:
        return self._depth > 0

    def follow(self, record: Record) -> Step | None:
        if record.kind == Kind.ENTRY:
            return self._enter(record)
        if record.kind == Kind.IRET and self._depth:
            self._depth -= 1
            return None if self._depth else Step.RETURNED
        return self._signal(record) if is_pmi_signal(record) else None

    def _signal(self, signal: Record) -> Step:
        vector = vector_of(signal.values[0])
        if signal.has(Flag.FAILED):
            return Step.DROPPED
        if not signal.has(Flag.APIC_ON):
            return Step.APIC_DISABLED
        if vector in self.waiting:
            return Step.MERGED
        if signal.values[0] & LVT_MASK:
            return Step.MASKED_IN_HANDLER if self.in_handler else Step.MASKED
        if vector is None:
            return Step.ILLEGAL
        self.waiting[vector] = signal
        return Step.WAITING

    def _enter(self, entry: Record) -> Step | None:
        from_apic = entry.values[0] in (Interruption.EXTERNAL, Interruption.NMI)
        signal = self.waiting.pop(entry.number, None) if from_apic else None
        if not signal:
            self._depth += self.in_handler
            return None
        if entry.has(Flag.FAILED):
            return Step.NO_GATE
        self.signal, self.entry, self._depth = signal, entry, 1
        return Step.DELIVERED
