"""The host's ends of the command's standard streams."""
import ctypes
import os
import select
import socket
import stat
import struct

from . import fuse
from .fuse import Operation

PART = select.PIPE_BUF
SPLICE_F_NONBLOCK = 2
FOPEN_DIRECT_IO, FOPEN_NONSEEKABLE, FOPEN_STREAM = 1 << 0, 1 << 2, 1 << 4


def _is_ready(descriptor: int, events: int, milliseconds: int | None) -> bool:
    poll = select.poll()
    poll.register(descriptor, events)
    return bool(poll.poll(milliseconds))


def _peek_into_pipe(descriptor: int) -> bytes:
    reading, writing = os.pipe()
    with open(reading, "rb") as copy:
        ctypes.CDLL(None).tee(descriptor, writing, ctypes.c_size_t(PART), SPLICE_F_NONBLOCK)
        os.close(writing)
        return copy.read()


class Input:
    """Consumes only the input that the command has read (tools/emulator/init/input.h)."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor, self._mode = descriptor, os.fstat(descriptor).st_mode

    def _peek(self) -> bytes:
        if stat.S_ISFIFO(self._mode):
            return _peek_into_pipe(self._descriptor)
        if stat.S_ISSOCK(self._mode):
            with socket.socket(fileno=os.dup(self._descriptor)) as peer:
                return peer.recv(PART, socket.MSG_PEEK)
        if stat.S_ISCHR(self._mode):
            return os.read(self._descriptor, PART)
        return os.pread(self._descriptor, PART, os.lseek(self._descriptor, 0, os.SEEK_CUR))

    def after(self, used: int) -> bytes | None:
        """Consumes `used` bytes and returns what follows: None if nothing yet, b"" at the end."""
        try:
            if used and not stat.S_ISCHR(self._mode):
                os.read(self._descriptor, used)
            return self._peek() if _is_ready(self._descriptor, select.POLLIN, 0) else None
        except OSError:
            return b""


class Output:
    """A file system of one file, which cannot seek. Each write to it goes to the descriptor."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self.failure: str | None = None
        attributes = fuse.attributes_reply(fuse.attributes(fuse.ROOT, stat.S_IFREG | 0o222))
        opened = struct.pack("<8xI4x", FOPEN_DIRECT_IO | FOPEN_NONSEEKABLE | FOPEN_STREAM)
        self.handlers: dict[int, fuse.Handler] = {
            Operation.GETATTR: lambda *_: attributes, Operation.SETATTR: lambda *_: attributes,
            Operation.OPEN: lambda *_: opened, Operation.RELEASE: lambda *_: b"",
            Operation.WRITE: self._write}

    def _write(self, node: int, fields: bytes) -> bytes:
        rest = data = fields[fuse.TRANSFER.size:]
        while rest:
            try:
                rest = rest[os.write(self._descriptor, rest):]
            except BlockingIOError:
                _is_ready(self._descriptor, select.POLLOUT, None)
            except OSError as error:
                # A closed reader is no failure: the command gets SIGPIPE, as on the host.
                if not isinstance(error, BrokenPipeError):
                    self.failure = error.strerror
                raise
        return struct.pack("<I4x", len(data))
