"""Standard input, as the descriptor from which the PC's COM1 receives."""
import os
import sys
import termios
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from threading import Thread

STDIN, STDOUT = 0, 1
INPUT_FLAGS, LOCAL_FLAGS, CHARACTERS = 0, 3, 6
READ_SIZE = 4096


def _owns_terminal() -> bool:
    """We do not own the terminal in the background, or beside a pager that reads our output."""
    with suppress(OSError):
        return os.isatty(STDOUT) and os.tcgetpgrp(STDIN) == os.getpgrp()
    return False


@contextmanager
def _keys_as_typed() -> Iterator[None]:
    """The guest echoes and edits, as over a serial line. Ctrl-C stays ours."""
    before, mode = termios.tcgetattr(STDIN), termios.tcgetattr(STDIN)
    mode[INPUT_FLAGS] &= ~termios.ICRNL
    mode[LOCAL_FLAGS] &= ~(termios.ECHO | termios.ICANON)
    mode[CHARACTERS][termios.VMIN], mode[CHARACTERS][termios.VTIME] = 1, 0
    termios.tcsetattr(STDIN, termios.TCSANOW, mode)
    try:
        yield
    finally:
        if _owns_terminal():
            termios.tcsetattr(STDIN, termios.TCSANOW, before)


def _copy_input(sink: int) -> None:
    with suppress(OSError), open(sink, "wb") as pipe:
        while chunk := os.read(STDIN, READ_SIZE):
            pipe.write(chunk)
            pipe.flush()


@contextmanager
def opened(through_pipe: bool) -> Iterator[int]:
    """Yields the descriptor. Without a pipe between, only what the guest takes is consumed."""
    with ExitStack() as stack:
        if not sys.stdin or (os.isatty(STDIN) and not _owns_terminal()):
            source, sink = os.pipe()
            os.close(sink)
        elif through_pipe or os.isatty(STDIN):
            # QEMU has a session of its own, and would go on reading a terminal after Ctrl-Z.
            if os.isatty(STDIN):
                stack.enter_context(_keys_as_typed())
            source, sink = os.pipe()
            Thread(target=_copy_input, args=(sink,), daemon=True).start()
        else:
            source = os.dup(STDIN)
        stack.callback(os.close, source)
        yield source
