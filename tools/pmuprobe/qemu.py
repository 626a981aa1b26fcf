"""QEMU as a child process that cannot outlive us."""
import ctypes
import os
import select
import shutil
import signal
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

from .errors import UserError
from .text import MIB, clean

DEFAULT_PROGRAM = "qemu-system-x86_64"
PR_SET_PDEATHSIG = 1
READ_SIZE = 1 << 16
VERSION_TIMEOUT = 10
STOP_GRACE = 1
MOST_MESSAGES = 6
ROUTINE_MESSAGES = ("TCG doesn't support requested feature", "terminating on signal")

Stream = int | IO[bytes] | None


def find_program(given: str | None) -> str:
    """The path of the QEMU that --qemu names, or of the usual one."""
    if path := shutil.which(DEFAULT_PROGRAM if given is None else given):
        return path
    if given is not None:
        raise UserError(f"--qemu {given}: no such program, or it is not executable")
    raise UserError(f"{DEFAULT_PROGRAM} is not installed: run `make deps` or "
                    "`apt install qemu-system-x86`, or name it with --qemu")


def escaped(path: Path) -> str:
    """Doubles each comma, since a single one would end a value in QEMU's list of properties."""
    return str(path).replace(",", ",,")


def version(program: str) -> str:
    with running([program, "--version"], subprocess.PIPE, subprocess.DEVNULL) as process:
        with suppress(TimeoutError):
            line = Output.of(process).read_line(time.monotonic() + VERSION_TIMEOUT)
            return line.decode(errors="replace").removeprefix("QEMU emulator version").strip()
    return "unknown"


def messages(path: Path) -> list[str]:
    """Returns the last lines that QEMU wrote to this file, without the routine ones."""
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - MIB, 0))
        lines = clean(file.read()).splitlines()
    return [line for line in lines if line.strip()
            and not any(text in line for text in ROUTINE_MESSAGES)][-MOST_MESSAGES:]


@contextmanager
def _watched(group: int) -> Iterator[None]:
    """Kills the process group if we are killed, which closes our end of the watcher's pipe.
    PR_SET_PDEATHSIG alone reaches only the group's first process."""
    with subprocess.Popen(["/bin/sh", "-c", f"read line || kill -KILL -{group}"],
                          stdin=subprocess.PIPE, stdout=subprocess.DEVNULL,
                          stderr=subprocess.DEVNULL, start_new_session=True) as watcher:
        try:
            yield
        finally:
            watcher.kill()


@contextmanager
def running(command: Sequence[str], stdout: Stream = None,
            stderr: Stream = None,
            inherited: Sequence[int] = ()) -> Iterator["subprocess.Popen[bytes]"]:
    """Starts a command, and on leaving ends it with all that it started."""
    prctl = ctypes.CDLL(None).prctl
    parent = os.getpid()

    def die_with_parent() -> None:
        prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
        if os.getppid() != parent:
            os._exit(1)

    try:
        # QEMU gets its own session, because --qemu may be a script that starts the real one.
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr,
                                   pass_fds=inherited, start_new_session=True,
                                   preexec_fn=die_with_parent)
    except OSError as error:
        raise UserError(f"cannot start {command[0]}: {error.strerror}") from error
    with process, ExitStack() as stack:
        try:
            stack.enter_context(_watched(process.pid))
            yield process
        finally:
            try:
                with suppress(ProcessLookupError, subprocess.TimeoutExpired):
                    os.killpg(process.pid, signal.SIGTERM)
                    process.wait(STOP_GRACE)
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)


class Output:
    """A pipe, line by line against a deadline."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._pending = b""

    @classmethod
    def of(cls, process: "subprocess.Popen[bytes]") -> "Output":
        assert process.stdout
        return cls(process.stdout.fileno())

    def read_line(self, deadline: float) -> bytes:
        """The next line with its ending, or nothing at the end. Raises TimeoutError."""
        while b"\n" not in self._pending and len(self._pending) < READ_SIZE:
            left = deadline - time.monotonic()
            if left <= 0 or not select.select([self._descriptor], [], [], left)[0]:
                raise TimeoutError
            chunk = os.read(self._descriptor, READ_SIZE)
            if not chunk:
                break
            self._pending += chunk
        line, ending, self._pending = self._pending.partition(b"\n")
        return line + ending
