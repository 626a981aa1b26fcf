"""Booted machines in the cache (tools/emulator/machine/saved.h).

A file has a checksum of the rest, the kernel's messages so far, and what the plugin wrote.
"""
import hashlib
import os
import shutil
import struct
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path

from ... import outputs
from ...errors import UserError
from . import cache

HEADER = struct.Struct("<II")  # the checksum, and the size of the messages
CHECKED_FROM = 4
SAVED_MARK = b"\0"


class SavedMachine:
    """The emulator restores the machine from `descriptor`, or saves to it if the file is empty."""

    def __init__(self, console: Path, stack: ExitStack) -> None:
        self._console, self._stack = console, stack
        self._file = stack.enter_context(open(os.memfd_create("saved-machine"), "r+b"))
        self.descriptor = self._file.fileno()
        self.boot_messages = b""
        self.path: Path | None = None

    def choose(self, all_that_matters: Iterable[bytes]) -> None:
        """Picks the saved machine for these inputs. If there is none, it is added to the cache when
        the stack is closed."""
        digests = b"".join(hashlib.sha256(part).digest() for part in all_that_matters)
        name = hashlib.sha256(digests).hexdigest()[:32]
        path = self.path = cache.folder() / cache.MACHINES / name
        with suppress(OSError, struct.error), open(path, "rb", buffering=0) as file:
            checksum, size = HEADER.unpack(file.read(HEADER.size))
            if size and checksum == cache.checksum(file, CHECKED_FROM):
                self.boot_messages = file.read(size)
                os.dup2(file.fileno(), self.descriptor, inheritable=False)
                cache.mark_as_used(path)
                return
        self._stack.callback(self._keep, path)

    def _keep(self, path: Path) -> None:
        """A cache that is full or read-only only costs the next run its time."""
        messages, mark, _ = self._console.read_bytes().partition(SAVED_MARK)
        if not mark:
            return
        with suppress(UserError, OSError), cache.locked(cache.MACHINES) as place:
            with outputs.replacing(path) as draft, open(draft, "r+b") as file:
                file.write(HEADER.pack(0, len(messages + mark)) + messages + mark)
                self._file.seek(0)
                shutil.copyfileobj(self._file, file)
                file.flush()
                file.seek(0)
                file.write(HEADER.pack(cache.checksum(file, CHECKED_FROM), len(messages + mark)))
            cache.trim(place)
