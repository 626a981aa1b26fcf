"""Brings back what the command wrote, and loses nothing on the host.

Nothing is ever deleted, no link is followed, and a file that has changed on the host is never
replaced."""
import hashlib
import os
import stat
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path

from ... import outputs
from ...errors import UserError
from ...text import abridged
from .fuse import NANOSECONDS
from .host_files import is_the_guests_own
from .job import DATE, check_is_the_hosts
from .results import Results, Written

PERMISSIONS = 0o777
# A file system's clock can be this coarse, so the times of a younger file do not show a change.
COARSEST_TICK_NS = 2 * NANOSECONDS


@dataclass(frozen=True)
class _Version:
    mode: int
    inode: int
    size: int
    modified_ns: int
    changed_ns: int
    digest: bytes | None


@dataclass
class Outcome:
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def _places(name: str) -> list[Path]:
    """A link that is named is fetched, and so is what it leads to."""
    if not name or name == "-":
        raise UserError(f"--fetch needs the name of a file, not {name!r}")
    check_is_the_hosts("--fetch", name)
    path, real = Path(name), Path(os.path.realpath(name))
    return [Path(os.path.realpath(path.parent), path.name), real] if path.is_symlink() else [real]


def _content(path: Path) -> bytes | None:
    with suppress(OSError):
        if path.is_symlink():
            return os.readlink(bytes(path))
        return path.read_bytes() if path.is_file() else None
    return None


def _digest(path: Path) -> bytes | None:
    with suppress(OSError), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
    return None


class Fetch:
    """Create this before the machine starts, because it notes the state of the host's files."""

    def __init__(self, names: Sequence[str]) -> None:
        self._start_ns = time.time_ns()
        self._named = {name: _places(name) for name in names}
        places = {place for places in self._named.values() for place in places}
        self.roots = tuple(sorted(place for place in places if places.isdisjoint(place.parents)))
        self._before = {path: version for root in self.roots for path, version in self._walk(root)}
        self._outcome = Outcome()

    def _version(self, path: Path, with_digest: bool | None = None) -> _Version | None:
        try:
            status = path.lstat()
        except OSError:
            return None
        if with_digest is None:
            with_digest = status.st_ctime_ns > self._start_ns - COARSEST_TICK_NS
        return _Version(status.st_mode, status.st_ino, status.st_size, status.st_mtime_ns,
                        status.st_ctime_ns,
                        _digest(path) if with_digest and stat.S_ISREG(status.st_mode) else None)

    def _walk(self, root: Path) -> Iterator[tuple[Path, _Version]]:
        waiting = [root]
        while waiting:
            path = waiting.pop()
            if not is_the_guests_own(bytes(path)) and (version := self._version(path)):
                yield path, version
                with suppress(OSError):
                    waiting += path.iterdir() if stat.S_ISDIR(version.mode) else ()

    def _is_as_before(self, path: Path) -> bool:
        before = self._before.get(path)
        return self._version(path, bool(before and before.digest)) == before

    def _time_here(self, file: Written) -> int:
        """Moves a guest's time to the run's start on the host, so that an edit made since is
        newer."""
        elapsed = file.modified_ns - DATE * NANOSECONDS
        return file.modified_ns if elapsed < 0 else min(self._start_ns + elapsed, time.time_ns())

    def _beside(self, path: Path, reason: str) -> Path:
        names = (path.with_name(f"{path.name[:200]}.fetched{number or ''}") for number in count())
        free = next(name for name in names if not os.path.lexists(name) and name not in self._taken)
        self._outcome.problems.append(
            f"--fetch: {path} {reason}, so it is kept, and the command's is {free.name}")
        return free

    def _save_folder(self, path: Path, folder: Written) -> tuple[Path, bool]:
        """Returns the folder's path on the host, and whether it had to be created."""
        if path.is_dir() and not path.is_symlink():
            return path, False
        if os.path.lexists(path):
            path = self._beside(path, "is no directory here")
        path.mkdir(folder.mode & PERMISSIONS | stat.S_IRWXU)
        return path, True

    def _note_own_change(self, path: Path, older: _Version) -> None:
        """Replacing one name of a hard-linked file changes the ctime of its other names."""
        for other in self._names_of.get(older.inode, ()):
            version = self._before[other]
            if other != path and version == older and (now := self._version(other, False)):
                self._before[other] = replace(version, changed_ns=now.changed_ns)

    def _save_file(self, path: Path, file: Written) -> bool:
        """Returns False if the command only opened the file."""
        before, is_link = self._before.get(path), stat.S_ISLNK(file.mode)
        mode, modified = file.mode & PERMISSIONS, self._time_here(file)
        same = path.is_symlink() == is_link and _content(path) == bytes(file.content)
        if same and before and (before.mode, before.modified_ns) == (file.mode, file.modified_ns):
            return False
        if same and not self._is_as_before(path):
            return True
        with outputs.draft_beside(path) as draft:
            if is_link:
                draft.unlink()
                draft.symlink_to(os.fsdecode(bytes(file.content)))
            else:
                draft.chmod(mode | stat.S_IWUSR)
                draft.write_bytes(file.content)
                draft.chmod(mode)
            os.utime(draft, ns=(modified, modified), follow_symlinks=False)
            # The check comes this late so that an edit has no time to come before the rename.
            if not os.path.lexists(path):
                draft.replace(path)
            elif not before or not self._is_as_before(path):
                draft.replace(self._beside(path, "has changed here meanwhile"))
            elif not stat.S_ISREG(before.mode) and not stat.S_ISLNK(before.mode):
                draft.replace(self._beside(path, "is no file here"))
            else:
                draft.replace(path)
                self._note_own_change(path, before)
        return True

    def _set_folder_mode(self, path: Path, folder: Written, is_new: bool) -> bool:
        before, mode = self._before.get(path), path.lstat().st_mode
        if is_new or (before and before.mode == mode != folder.mode):
            path.chmod(stat.S_IMODE(mode) & ~PERMISSIONS | folder.mode & PERMISSIONS)
            return True
        return not before

    def _parent_here(self, root: Path) -> Path:
        if os.path.realpath(root.parent) != str(root.parent):
            raise UserError(f"{root.parent} has become a link here meanwhile")
        root.parent.mkdir(parents=True, exist_ok=True)
        return root.parent

    def _save_all(self, written: dict[Path, Written]) -> Iterator[Path]:
        """Yields each path that the command changed. A failure to save one does not stop the
        rest."""
        folders: dict[Path, tuple[Path, bool]] = {}
        for path, entry in sorted(written.items()):
            if path not in self.roots and (path.parent not in folders or path.name == ".."):
                continue
            try:
                parent = self._parent_here(path) if path in self.roots else folders[path.parent][0]
                if stat.S_ISDIR(entry.mode):
                    folders[path] = self._save_folder(parent / path.name, entry)
                elif stat.S_IFMT(entry.mode) in (stat.S_IFREG, stat.S_IFLNK):
                    yield from [path] * self._save_file(parent / path.name, entry)
            except (OSError, UserError) as error:
                self._cannot_save(path, error)
                yield path
        # Modes are set last, since a directory may be read-only.
        for path, (place, is_new) in reversed(folders.items()):
            try:
                yield from [path] * self._set_folder_mode(place, written[path], is_new)
            except OSError as error:
                self._cannot_save(path, error)

    def _cannot_save(self, path: Path, error: Exception) -> None:
        reason = error.strerror if isinstance(error, OSError) else error
        self._outcome.problems.append(f"--fetch: cannot write {path}: {reason}")

    def save(self, reported: Results) -> Outcome:
        written = self._taken = reported.written
        self._names_of: dict[int, list[Path]] = {}
        for path, version in self._before.items():
            self._names_of.setdefault(version.inode, []).append(path)
        removed = sorted(path for path in self._before if path.parent in written
                         and path not in written and path not in reported.untouched)
        changed = [*self._save_all(written), *(path.parent for path in removed)]
        if kept := [str(path) for path in removed if os.path.lexists(path)]:
            self._outcome.notes.append(
                f"--fetch deletes nothing, so what the command removed is kept: {abridged(kept)}")
        for name, places in self._named.items():
            if not any(path.is_relative_to(place) for place in places for path in changed):
                there = any(map(os.path.lexists, places))
                self._outcome.problems.append(f"--fetch {name}: the command " + (
                    "wrote nothing there" if there else "left no such file"))
        return self._outcome
