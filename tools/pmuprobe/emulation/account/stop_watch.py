"""Where one counter's PMIs stopped for good, whether or not the kernel meant them to."""
from enum import Enum, auto
from typing import NamedTuple

from .journal import Flag, Record

# A kernel that ends within this many instructions of its last PMI has not run on.
SHORTEST_SEQUEL = 1000
# With no other sign, PMIs have stopped after a silence of this many times the last gap.
SILENT_GAPS = 10


class Why(Enum):
    TURNED_OFF = auto()
    NOT_NEGATIVE = auto()
    NOT_RELOADED = auto()
    NO_PMI = auto()
    NO_OVERFLOW = auto()


class Stop(NamedTuple):
    why: Why
    record: Record  # The record's RIP is the code concerned.
    sequel: int  # This many instructions ran afterwards.


class StopWatch:
    def __init__(self) -> None:
        self._pmi: Record | None = None
        self._causes: dict[Why, Record] = {}  # These causes still hold.
        self._armed_at = self._gap = 0
        self._period = self._served_period = 0

    def change(self, record: Record, samples: bool, period: int) -> None:
        """`samples` says whether the counter now counts and may interrupt. `period` is the one that
        was last loaded."""
        if not samples:
            self._causes.setdefault(Why.TURNED_OFF, record)
        elif self._causes.pop(Why.TURNED_OFF, None):
            self._armed_at = record.instructions
        if record.has(Flag.WRITE):
            self._armed_at, self._period = record.instructions, period
            self._causes.pop(Why.NOT_RELOADED, None)
            self._causes.pop(Why.NOT_NEGATIVE, None)
            if not period:
                self._causes[Why.NOT_NEGATIVE] = record

    def overflow(self, record: Record) -> None:
        if record.has(Flag.PRECISE):
            self._pmi = None  # PEBS reloads the counter, and interrupts when it likes.
        elif record.has(Flag.RAISES):
            self._causes.setdefault(Why.NO_PMI, record)

    def serve(self, entry: Record) -> None:
        self._pmi, self._served_period = entry, self._period
        self._gap = max(entry.instructions - self._armed_at, SHORTEST_SEQUEL)
        self._causes.pop(Why.NO_PMI, None)
        self._causes[Why.NOT_RELOADED] = entry._replace(rip=entry.values[2])

    def finish(self, last: Record) -> Stop | None:
        """Returns None if the counter never sampled, or the run ended before another PMI was
        due."""
        if not self._pmi:
            return None
        stops = sorted((Stop(why, record, last.instructions - record.instructions)
                        for why, record in self._causes.items()), key=lambda stop: -stop.sequel)
        off = next((stop for stop in stops if stop.why is Why.TURNED_OFF), None)
        silence = last.instructions - self._pmi.instructions
        if stops and stops[0].sequel >= self._gap:
            # A kernel that turns a counter off may well leave out the steps just before.
            return off if off and stops[0].sequel - off.sequel < self._gap else stops[0]
        if (last.instructions - self._armed_at >= SILENT_GAPS * self._gap
                and self._period <= self._served_period):
            return Stop(Why.NO_OVERFLOW, self._pmi, silence)
        return None
