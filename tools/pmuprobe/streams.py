"""Standard error may be full or closed, and that must not become a verdict on the machine."""
import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from typing import TextIO, cast

STANDARD_ERROR = 2


def discard(descriptor: int) -> None:
    """Sends all further output to /dev/null, even what Python flushes as it exits."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)


class _Lenient(io.TextIOBase):
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        try:
            self._stream.write(text)
            self._stream.flush()
        except OSError:
            discard(STANDARD_ERROR)
        return len(text)

    def isatty(self) -> bool:
        return self._stream.isatty()

    def fileno(self) -> int:
        return self._stream.fileno()


@contextmanager
def lenient_standard_error() -> Iterator[None]:
    if not sys.stderr:
        # Otherwise the next file opened would get descriptor 2, and other programs' messages.
        discard(STANDARD_ERROR)
        sys.stderr = open(STANDARD_ERROR, "w")
    with redirect_stderr(cast(TextIO, _Lenient(sys.stderr))):
        yield
