"""What looks like a mistake on one CPU, and what excuses it.

A kernel may leave a step out on purpose, as when it has enough samples. So a suspicion names an
excuse, which is something that the kernel may be seen to do at any time in the run.
"""
from collections.abc import Hashable
from dataclasses import dataclass
from enum import Enum, auto


class Seen(Enum):
    """An excuse is one of these, or a pair of one and the number of a counter."""

    ALWAYS = auto()
    NEVER = auto()
    COUNTING = auto()
    OVERFLOW = auto()
    OPEN_LVTPC = auto()
    RAISED_PMI = auto()
    DELIVERED_PMI = auto()
    RELOAD = auto()
    UNMASK = auto()
    EOI = auto()
    IRET = auto()
    THAW = auto()
    POLLING = auto()  # The kernel served an overflow in time, with no handler.
    STATUS_READ = auto()


class Code(int):
    """An address in the kernel, among a suspicion's facts. It is shown with its symbol."""


@dataclass(frozen=True)
class Suspicion:
    name: str  # This is a key of knowledge/mistakes.toml.
    excuse: Hashable
    code: int  # the address of the code concerned
    facts: dict[str, object]


class Suspicions:
    def __init__(self) -> None:
        self.seen: set[Hashable] = {Seen.ALWAYS}
        self._first: dict[tuple[str, Hashable], Suspicion] = {}

    def add(self, name: str, excuse: Hashable, code: int, **facts: object) -> None:
        self._first.setdefault((name, excuse), Suspicion(name, excuse, code, facts))

    def those(self, excused: bool) -> list[Suspicion]:
        return [suspicion for suspicion in self._first.values()
                if (suspicion.excuse in self.seen) == excused]
