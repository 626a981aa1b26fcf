"""Reads the records of tools/emulator/machine/journal.c while the guest runs."""
import os
import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from threading import Thread
from typing import NamedTuple

from ..machine import Tap

FORMAT = struct.Struct("<4B3I7Q")
RECORDS_IN_A_READ = 256
FIRST_FIXED = 32


class Kind:
    MSR, APIC_PAGE, COUNTER, OVERFLOW, SIGNAL, ENTRY, IRET, END, SCREEN, WAIT = range(10)


class Flag:
    """The flags are plain numbers, since an IntFlag would take most of the reader's time."""

    (AMD, USER, INTERRUPTS_ON, NMI_BLOCKED, APIC_ON, X2APIC, HAS_STATUS, MODELLED, WRITE, RDPMC,
     FAILED, GLOBALLY_ENABLED, FROZEN, RAISES, PRECISE, MASKS) = (1 << bit for bit in range(16))


class Interruption:
    EXTERNAL, NMI, EXCEPTION, SOFTWARE = 0, 2, 3, 4


class Record(NamedTuple):
    kind: int
    number: int  # This is the counter, the vector or the LVT entry's register.
    vector_in_service: int
    tpr: int
    cpu: int
    flags: int
    lvtpc: int
    rip: int
    instructions: int
    user_instructions: int
    values: tuple[int, ...]  # journal.c lists them for each kind

    def has(self, flag: int) -> bool:
        return bool(self.flags & flag)

    @property
    def vendor(self) -> str:
        return "amd" if self.has(Flag.AMD) else "intel"


Reader = Callable[[Record], None]


def counter_name(number: int) -> str:
    return f"counter {number}" if number < FIRST_FIXED else f"fixed counter {number - FIRST_FIXED}"


def _read(descriptor: int, readers: Sequence[Reader], errors: list[Exception]) -> None:
    """Goes on reading after an error, or the guest would wait for ever."""
    data = b""
    while chunk := os.read(descriptor, RECORDS_IN_A_READ * FORMAT.size):
        data += chunk
        whole = len(data) - len(data) % FORMAT.size
        try:
            for fields in FORMAT.iter_unpack(b"" if errors else data[:whole]):
                record = Record._make((*fields[:-4], fields[-4:]))
                for reader in readers:
                    reader(record)
        except Exception as error:
            errors.append(error)
        data = data[whole:]


@contextmanager
def tapped(readers: Sequence[Reader], stop: int | None = None) -> Iterator[Tap]:
    """Feeds the journal to `readers`. QEMU must have ended before the block is left, and by then
    the readers have had every record."""
    errors: list[Exception] = []
    source, sink = os.pipe()
    thread = Thread(target=_read, args=(source, readers, errors), daemon=True)
    thread.start()
    with ExitStack() as stack:
        stack.callback(os.close, source)
        stack.callback(thread.join)
        stack.callback(os.close, sink)
        yield Tap(sink, stop)
    if errors:
        raise errors[0]
