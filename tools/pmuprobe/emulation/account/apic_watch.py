"""Mistakes between an overflow and the next one's handler: LVTPC, the APIC, EOI and IRET."""
from . import access
from .access import LVT_MASK
from .delivery import NMI, Delivery, Step
from .journal import Flag, Kind, Record
from .suspicions import Seen, Suspicions

PRIORITY_CLASS = 0xF0
# A storm is this many PMIs with no instruction of the interrupted code between them.
STORM = 100
OMISSIONS = {Seen.UNMASK: "lvtpc-left-masked", Seen.EOI: "no-eoi", Seen.IRET: "no-iret"}


class ApicWatch:
    def __init__(self, delivery: Delivery, suspicions: Suspicions) -> None:
        self._delivery, self._suspicions = delivery, suspicions
        # The steps that the latest PMI still needs, and whether a missing step has cost a PMI.
        self._owed: set[Seen] = set()
        self._overdue = False
        self._lvtpc_write: Record | None = None
        self._ignored_write: Record | None = None
        self._entries: dict[int, Record] = {}  # the latest for each vector
        self._returned_at = self._back_to_back = 0

    def follow(self, record: Record, step: Step | None) -> None:
        if self._owed:
            self._settle(record)
        if record.kind in (Kind.MSR, Kind.APIC_PAGE) and record.has(Flag.WRITE):
            self._note_write(record)
        elif record.kind == Kind.ENTRY:
            self._entries[record.number] = record
        if step is Step.DELIVERED:
            self._begin_handler(record)
        elif step is Step.RETURNED:
            self._returned_at = record.instructions + 1  # the IRET itself
        elif step:
            self._suspicions.seen.add(Seen.RAISED_PMI)
            self._judge_signal(record, step)

    def _note_write(self, write: Record) -> None:
        if write.kind == Kind.APIC_PAGE and write.has(Flag.FAILED) and write.has(Flag.X2APIC):
            self._ignored_write = self._ignored_write or write
        if access.msr_of(write) == access.LVTPC and not write.has(Flag.FAILED):
            self._lvtpc_write = write
            if not write.lvtpc & LVT_MASK:
                self._suspicions.seen.add(Seen.OPEN_LVTPC)
            elif Seen.UNMASK in self._suspicions.seen or not self._delivery.in_handler:
                # The kernel masks LVTPC on purpose. A handler that has never unmasked it may
                # instead be writing back the mask that it read.
                self._owed.discard(Seen.UNMASK)

    def _begin_handler(self, entry: Record) -> None:
        assert self._delivery.signal
        self._suspicions.seen.add(Seen.DELIVERED_PMI)
        self._overdue = False
        self._owed = {Seen.IRET if entry.number == NMI else Seen.EOI}
        if self._delivery.signal.has(Flag.MASKS) and entry.lvtpc & LVT_MASK:
            self._owed.add(Seen.UNMASK)
        at_once = entry.instructions == self._returned_at
        self._back_to_back = self._back_to_back + 1 if at_once else 0
        if self._back_to_back == STORM:
            self._suspicions.add("handler-storm", Seen.NEVER, entry.values[2], times=STORM)

    def _settle(self, record: Record) -> None:
        assert self._delivery.entry
        done = {Seen.UNMASK: not record.lvtpc & LVT_MASK,
                Seen.EOI: record.vector_in_service < self._delivery.entry.number,
                Seen.IRET: record.kind == Kind.IRET}
        paid = {step for step in self._owed if done[step]}
        self._owed -= paid
        if not self._overdue:
            self._suspicions.seen |= paid

    def blame_handler(self) -> bool:
        """Call this when a PMI was missed. It suspects each step that the handler still owes, and
        returns whether there is any."""
        self._overdue = True
        for step, name in OMISSIONS.items():
            if step in self._owed and (entry := self._delivery.entry):
                self._suspicions.add(name, step, entry.values[2], vector=entry.number)
        return bool(self._owed)

    def _judge_signal(self, signal: Record, step: Step) -> None:
        suspect, write = self._suspicions.add, self._lvtpc_write
        code = (write or signal).rip
        if step is Step.NO_GATE:
            suspect("no-gate", Seen.NEVER, code, vector=signal.number)
        elif step is Step.ILLEGAL:
            suspect("illegal-lvtpc", Seen.DELIVERED_PMI, code, lvtpc=signal.lvtpc)
        elif step is Step.MASKED and Seen.UNMASK in self._owed:
            self.blame_handler()
        elif step in (Step.MASKED, Step.APIC_DISABLED):
            self._judge_setup(signal)
        elif step is Step.WAITING and Seen.EOI in self._owed and not self._delivery.in_handler:
            self.blame_handler()

    def _judge_setup(self, signal: Record) -> None:
        suspect, write = self._suspicions.add, self._lvtpc_write
        if ignored := self._ignored_write:
            suspect("apic-page-in-x2apic-mode", Seen.DELIVERED_PMI, ignored.rip,
                    access=access.words(ignored))
        elif not signal.has(Flag.APIC_ON):
            suspect("apic-disabled", Seen.DELIVERED_PMI, (write or signal).rip)
        elif not write:
            suspect("lvtpc-never-written", Seen.DELIVERED_PMI, signal.rip)
        elif not write.values[1] & LVT_MASK:
            suspect("lvtpc-before-apic", Seen.DELIVERED_PMI, write.rip)
        else:
            suspect("lvtpc-written-masked", Seen.OPEN_LVTPC, write.rip, lvtpc=write.values[1])

    def finish(self, last: Record) -> None:
        """Says what holds back the PMIs that still wait."""
        suspect, served = self._suspicions.add, Seen.DELIVERED_PMI
        for vector, signal in self._delivery.waiting.items():
            priority = vector & PRIORITY_CLASS
            if self._owed - {Seen.UNMASK}:
                self.blame_handler()
            elif vector == NMI:
                if last.has(Flag.NMI_BLOCKED) and NMI in self._entries:
                    suspect("no-iret", served, self._entries[NMI].values[2])
            elif (blocker := self._entries.get(last.vector_in_service)) and (
                    last.vector_in_service >= priority):
                suspect("no-eoi", served, blocker.values[2], vector=blocker.number)
            elif last.tpr >= priority:
                suspect("tpr-too-high", served, signal.rip, vector=vector, tpr=last.tpr)
            elif not last.has(Flag.INTERRUPTS_ON):
                excuse = Seen.POLLING if Seen.POLLING in self._suspicions.seen else served
                suspect("interrupts-off", excuse, signal.rip, vector=vector)
