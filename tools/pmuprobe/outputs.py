"""Files that the tool writes: each passes guard(), is written beside its place, and is renamed."""
import errno
import os
import re
import shutil
import stat
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from enum import Enum
from itertools import count
from pathlib import Path
from typing import TextIO

from .errors import UserError
from .log.lines import END, classify_all, split
from .text import SIZE_LIMIT, clean, container_advice

# A report quotes its logs, so only its start tells it from a log.
REPORT_STARTS = (b"<!DOCTYPE html>", b"<?xml ")
PROGRAM_STARTS = (b"\x7fELF", b"MZ")

_EXPECTATION = re.compile(
    r"""^[ \t]*(\[+[ \t]*["']?(verdicts|bounds)\b|["']?(platform["']?[ \t]*=[ \t]*["']|"""
    r"""(must_run|forbidden_findings|verdicts|bounds)["']?[ \t]*[=.]))""", re.M)


class Kind(Enum):
    """A kind of file that a user would miss. Only an output of the same kind may replace one."""

    LOG = "a log"
    IMAGE = "an archive or an image"
    EXPECTATIONS = "an expectation file"
    PROGRAM = "a program"


def _kind_of(path: str | Path) -> Kind | None:
    with open(path, "rb") as file:
        data = file.read(SIZE_LIMIT)
    if container_advice(data):
        return Kind.IMAGE
    if data.startswith(PROGRAM_STARTS):
        return Kind.PROGRAM
    if data.startswith(REPORT_STARTS):
        return None
    text = clean(data)
    if any(line.sort in ("own", "header") for line in classify_all(split(text))):
        return Kind.LOG
    return Kind.EXPECTATIONS if _EXPECTATION.search(text) else None


def guard(outputs: Mapping[str, str | None], inputs: Iterable[str | Path | None],
          kinds: Mapping[str, Kind] = {}) -> None:
    """Refuses an output that would overwrite an input, another output, or a file of another Kind.
    The keys of `outputs` and `kinds` are flags, such as -o."""
    inputs, taken = list(inputs), dict[str, str]()
    for flag, output in outputs.items():
        if output is None:
            continue
        if output in ("", "-"):
            raise UserError(f"{flag} needs the name of a file, not {output!r}")
        if (other := taken.setdefault(os.path.realpath(output), flag)) != flag:
            raise UserError(f"{other} and {flag} both name {output}")
        if not os.path.isfile(output):
            continue
        for name in inputs:
            if name and os.path.exists(name) and os.path.samefile(name, output):
                raise UserError(f"{flag} {output} would overwrite {name}, which is an input")
        if (kind := _kind_of(output)) not in (None, kinds.get(flag)):
            raise UserError(f"{flag} {output} would overwrite {kind and kind.value}; the word "
                            f"after {flag} names the file to write")


@contextmanager
def writing(path: str | Path) -> Iterator[None]:
    """Adds the file's name to an error that lacks one, such as that of a full disk."""
    try:
        yield
    except OSError as error:
        if error.filename or isinstance(error, BrokenPipeError):
            raise
        raise UserError(f"cannot write {path}: {error.strerror}") from error


def _create_like(draft: Path, older: Path) -> None:
    draft.touch(exist_ok=False)
    # Only root may give a file away, and a stick's file system has neither modes nor owners.
    with suppress(OSError):
        if stat.S_ISREG((status := older.lstat()).st_mode):
            draft.chmod(status.st_mode & 0o777)
            os.chown(draft, status.st_uid, status.st_gid)


@contextmanager
def draft_beside(path: Path) -> Iterator[Path]:
    """An empty file with the mode and owner of `path`. It is removed unless it is renamed."""
    draft = path.with_name(f".pmuprobe-{os.urandom(6).hex()}")
    try:
        _create_like(draft, path)
        yield draft
    finally:
        if os.path.lexists(draft):
            draft.unlink()


def _place_to_rename_to(path: str | Path) -> Path | None:
    """Returns None for what must be written in place: a device, a pipe, a file that the shell has
    opened, or a file in a read-only folder. A read-only file gets None too, so that opening it
    fails."""
    place = Path(os.path.realpath(path))
    if os.path.abspath(path).startswith(("/dev/std", "/dev/fd/", "/proc/")) or (
            os.path.lexists(place) and not (place.is_file() and os.access(place, os.W_OK))):
        return None
    return place if place.parent.is_dir() and os.access(place.parent, os.W_OK) else None


def _rename(draft: Path, place: Path) -> None:
    try:
        draft.replace(place)
    except OSError as error:
        # A file that is mounted into a container, or another user's in /tmp, cannot be replaced.
        if error.errno not in (errno.EBUSY, errno.EPERM):
            raise
        shutil.copyfile(draft, place)
        draft.unlink()


@contextmanager
def replacing(path: str | Path) -> Iterator[Path]:
    """Yields the path to write to. However the program ends, `path` is then either the old file or
    the whole new one."""
    try:
        if not (place := _place_to_rename_to(path)):
            yield Path(path)
            return
        with draft_beside(place) as draft:
            yield draft
            _rename(draft, place)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror}") from error


def write(path: str | Path, data: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(data)


def partial_name(place: Path) -> Path:
    names = (place.with_name(f"{place.name[:200]}.partial{number or ''}") for number in count())
    return next(name for name in names if not os.path.lexists(name))


class GrowingFile:
    """Text that is saved as it comes, since even a part of it tells how far a machine got.

    While an older file is in its place, it grows under the name `so_far`, and stays there unless
    finish() is called.
    """

    def __init__(self, path: str | Path, stack: ExitStack) -> None:
        self._path, self.so_far = Path(path), Path(path)
        self._place = _place_to_rename_to(path)
        self.older_file_kept = bool(self._place and self._path.exists()
                                    and self._path.stat().st_size)
        if self._place and self.older_file_kept:
            self.so_far = partial_name(self._place)
            _create_like(self.so_far, self._place)
        stack.enter_context(writing(path))
        stack.callback(self._remove_if_empty)
        # The file is opened now, so that a bad path is an error before the machine boots.
        self.file: TextIO = stack.enter_context(open(self.so_far, "a"))
        self._is_empty = True

    def add(self, text: str) -> None:
        if self._is_empty and not self._place and self._path.is_file():
            self.file.truncate(0)
        self._is_empty = False
        self.file.write(text)

    def finish(self) -> None:
        if self._place and self.older_file_kept and not self._is_empty:
            self.file.flush()
            _rename(self.so_far, self._place)
            self.so_far, self.older_file_kept = self._path, False

    def discard(self) -> None:
        if self.older_file_kept:
            self.so_far.unlink(missing_ok=True)

    def _remove_if_empty(self) -> None:
        if self.older_file_kept and self.so_far.exists() and not self.so_far.stat().st_size:
            self.discard()


class LogFile(GrowingFile):
    """Only a log that has come to its end takes the place of an older file."""

    def add_line(self, line: str) -> None:
        self.add(f"{line}\n")
        self.file.flush()
        if line.startswith(END):
            self.finish()
