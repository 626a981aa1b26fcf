"""The stopped guest, as tools/emulator/machine/debugger.c serves it."""
import os
import socket
import struct
from collections.abc import Collection
from enum import IntEnum
from typing import NamedTuple

from ...errors import EXIT_NO_VERDICT
from ..machine.layout import STOP_FOR_DEBUGGER

PAGE_SIZE = 4096
REGISTERS, MEMORY, SET_REGISTER, SET_MEMORY, BREAKPOINTS, RESUME = range(6)
WRITABLE = ("rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi",
            *(f"r{number}" for number in range(8, 16)), "rip", "rflags")
SELECTORS = ("cs", "ss", "ds", "es", "fs", "gs")
STATE = (*WRITABLE, *SELECTORS, "in_long_mode")


class Reason(IntEnum):
    STEPPED, BREAKPOINT, ASKED, CRASHED = range(4)


class Stop(NamedTuple):
    reason: int
    cpu: int


class Ended(Exception):
    """The emulated machine has ended."""


class Target:
    def __init__(self, link: socket.socket, ask_to_stop: int, cpus: int) -> None:
        self.link, self._ask_to_stop, self.cpus = link, ask_to_stop, cpus
        self.stop: Stop | None = None  # This is None while the guest runs.
        self.exit_status = EXIT_NO_VERDICT

    def _receive(self, size: int) -> bytes:
        try:
            data = self.link.recv(size, socket.MSG_WAITALL)
        except OSError as error:
            raise Ended from error
        if len(data) < size:
            raise Ended
        return data

    def _command(self, kind: int, cpu: int, first: int = 0, second: int = 0,
                 *more: int) -> None:
        words = [word % 2**64 for word in (kind, cpu, first, second, *more)]
        try:
            self.link.sendall(struct.pack(f"<{len(words)}Q", *words))
        except OSError as error:
            raise Ended from error

    def await_stop(self) -> Stop:
        self.stop = self.stop or Stop(*struct.unpack("<2Q", self._receive(16)))
        return self.stop

    def interrupt(self) -> None:
        os.write(self._ask_to_stop, bytes([STOP_FOR_DEBUGGER]))

    def resume(self, breakpoints: Collection[int] = (), stepped: int | None = None) -> None:
        self._command(BREAKPOINTS, 0, len(breakpoints), 0, *breakpoints)
        self._command(RESUME, stepped or 0, stepped is not None)
        self.stop = None

    def registers(self, cpu: int) -> dict[str, int]:
        self._command(REGISTERS, cpu)
        return dict(zip(STATE, struct.unpack(f"<{len(STATE)}Q", self._receive(8 * len(STATE)))))

    def set_register(self, cpu: int, name: str, value: int) -> None:
        self._command(SET_REGISTER, cpu, WRITABLE.index(name), value)

    def read(self, cpu: int, address: int, size: int) -> bytes:
        """Returns the bytes from `address` on, and stops short at the first that is not RAM."""
        data = b""
        while len(data) < size:
            at = address + len(data)
            part = min(size - len(data), PAGE_SIZE - at % PAGE_SIZE)
            self._command(MEMORY, cpu, at, part)
            if self._receive(1) == b"\0":
                break
            data += self._receive(part)
        return data

    def write(self, cpu: int, address: int, data: bytes) -> bool:
        if len(self.read(cpu, address, len(data))) < len(data):
            return False
        for offset, byte in enumerate(data):
            self._command(SET_MEMORY, cpu, address + offset, byte)
        return True
