"""Answers the questions of the emulated Linux's first program (tools/emulator/init/host.h)."""
import os
import socket
import struct
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from enum import IntEnum
from threading import Thread

from . import fuse
from .host_files import HostFiles
from .results import Results
from .standard_streams import Input, Output

INPUT, OUTPUT, ERRORS = range(3)
HEADER = struct.Struct("<II")
MORE_INPUT, END_OF_INPUT = b"M", b"E"
# A read of a file or a write to a pipe can hang for ever, and the run must end all the same.
STOP_SECONDS = 0.5


class Question(IntEnum):
    JOB = 0
    REPORT = 1
    INPUT = 2
    TIME_IS_UP = 3
    FUSE_FILES = 4
    FUSE_OUTPUT = 5
    FUSE_ERRORS = 6


class Service:
    """The service runs until `stack` is closed. QEMU inherits `descriptor`."""

    def __init__(self, job: Iterator[bytes], streams: dict[int, int], stack: ExitStack) -> None:
        self.results, self.files, self.time_is_up = Results(), HostFiles(), False
        self.outputs = {number: Output(streams[number]) for number in (OUTPUT, ERRORS)}
        self._job, self._input = job, None
        stack.callback(self.files.close)
        if INPUT in streams:
            own = os.dup(streams[INPUT])
            stack.callback(os.close, own)
            self._input = Input(own)
        self._socket, theirs = (stack.enter_context(end) for end in socket.socketpair())
        self.descriptor = theirs.fileno()
        thread = Thread(target=self._serve, daemon=True)
        thread.start()
        stack.callback(thread.join, STOP_SECONDS)
        stack.callback(theirs.shutdown, socket.SHUT_RDWR)

    def _answer(self, question: int, data: bytes) -> bytes:
        match question:
            case Question.FUSE_FILES:
                return fuse.reply(data, self.files.handlers)
            case Question.FUSE_OUTPUT:
                return fuse.reply(data, self.outputs[OUTPUT].handlers)
            case Question.FUSE_ERRORS:
                return fuse.reply(data, self.outputs[ERRORS].handlers)
            case Question.JOB:
                return next(self._job, b"")
            case Question.INPUT:
                coming = self._input.after(int.from_bytes(data, "little")) if self._input else b""
                return END_OF_INPUT if coming == b"" else MORE_INPUT + (coming or b"")
            case Question.TIME_IS_UP:
                return b"Y" * self.time_is_up
        self.results.add(data)
        return b""

    def _serve(self) -> None:
        try:
            with self._socket.makefile("rb") as questions:
                while len(header := questions.read(HEADER.size)) == HEADER.size:
                    question, size = HEADER.unpack(header)
                    if len(data := questions.read(size)) < size:
                        break
                    answer = self._answer(question, data)
                    self._socket.sendall(HEADER.pack(question, len(answer)) + answer)
        except ConnectionError:
            pass
        except Exception as error:
            self.results.failure = f"cannot answer the emulated Linux: {error!r}"
        finally:
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)
