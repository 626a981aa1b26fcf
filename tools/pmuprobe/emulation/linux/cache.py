"""Kernels and saved machines, under the user's home. What is damaged there is made anew."""
import fcntl
import hashlib
import json
import mmap
import os
import shutil
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from ...errors import UserError
from ...outputs import writing
from ...text import MIB

# Each of the cache's folders drops what was least recently used, to stay within this size.
SIZE_LIMIT = 1024 * MIB
DOWNLOADED, UNPACKED, MACHINES = "downloaded", "unpacked", "machines"
CONTENTS = "contents.json"
ELSEWHERE = "set XDG_CACHE_HOME to a folder in which pmuprobe can keep its kernels"


def folder() -> Path:
    base = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    if base.startswith("~"):
        raise UserError(f"this user has no home directory: {ELSEWHERE}")
    return Path(base).absolute() / "pmuprobe"


def checksum(file: BinaryIO, start: int = 0) -> int:
    if os.fstat(file.fileno()).st_size <= start:
        return 0
    with mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as whole, memoryview(whole) as view:
        return zlib.crc32(view[start:])


def _size(path: Path) -> int:
    return sum(file.lstat().st_size for file in (path.iterdir() if path.is_dir() else [path]))


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def mark_as_used(path: Path) -> None:
    with suppress(OSError):
        os.utime(path)


def trim(place: Path) -> None:
    """Call this with the folder locked. The newest entry stays, whatever its size."""
    entries = sorted(place.iterdir(), key=lambda path: path.lstat().st_mtime_ns)
    size = sum(map(_size, entries))
    for oldest in entries[:-1]:
        if size > SIZE_LIMIT:
            size -= _size(oldest)
            _remove(oldest)


@contextmanager
def locked(name: str) -> Iterator[Path]:
    """Yields one of the cache's folders, which stays locked until the block is left."""
    place = folder() / name
    try:
        place.mkdir(parents=True, exist_ok=True)
        lock = os.open(place, os.O_RDONLY)
    except OSError as error:
        raise UserError(f"cannot make {place}: {error.strerror}; {ELSEWHERE}") from error
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield place
    finally:
        os.close(lock)


def _contents(path: Path, stamp: str) -> bytes:
    sums = {}
    for name in sorted(set(os.listdir(path)) - {CONTENTS}):
        with open(path / name, "rb") as file:
            sums[name] = checksum(file)
    return json.dumps([stamp, sums]).encode()


def _is_sound(path: Path, stamp: str) -> bool:
    try:
        return (path / CONTENTS).read_bytes() == _contents(path, stamp)
    except OSError:
        return False


def entry(name: str, stamp: str, fill: Callable[[Path], object], within: str = DOWNLOADED) -> Path:
    """Returns a folder that `fill` has filled, now or earlier for the same stamp. Another stamp
    replaces the folder."""
    with locked(within) as place:
        path = place / name
        if _is_sound(path, stamp):
            mark_as_used(path)
            return path
        _remove(path)
        path.mkdir()
        try:
            with writing(path):
                fill(path)
                (path / CONTENTS).write_bytes(_contents(path, stamp))
        except BaseException:
            shutil.rmtree(path)
            raise
        trim(place)
    return path


def version_of(path: Path) -> str:
    status = path.stat()
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"


def made_from(source: Path, fill: Callable[[Path], None]) -> Path:
    """Keeps one entry for each source path, so that rebuilding a tree does not fill the cache."""
    name = hashlib.sha256(bytes(source.resolve())).hexdigest()[:16]
    return entry(name, version_of(source), fill, UNPACKED)
