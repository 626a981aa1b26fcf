"""This machine's files, as the emulated Linux reads them. Nothing here can write.

It runs as the user, so it can read no more than the user can. The guest sees each file as it was at
the first look, and gets inode numbers in the order of its questions.
"""
import errno
import os
import stat
from dataclasses import dataclass

from . import fuse
from .fuse import Operation

MOST_OPEN_FILES = 128

Identity = tuple[int, int]


def is_the_guests_own(path: bytes) -> bool:
    """Whether a resolved path lies below /proc, /sys or /dev. The three directories themselves come
    from the host, as mount points."""
    return (path.startswith((b"/proc/", b"/sys/", b"/dev/"))
            and not (path + b"/").startswith(b"/dev/shm/"))


def _identity(status: os.stat_result) -> Identity:
    return status.st_dev, status.st_ino


def _version(status: os.stat_result) -> tuple[int, ...]:
    return *_identity(status), status.st_size, status.st_mtime_ns


@dataclass
class _Node:
    path: bytes
    status: os.stat_result
    listing: list[bytes] | None = None


class HostFiles:
    def __init__(self) -> None:
        self._nodes = {fuse.ROOT: _Node(b"/", os.lstat("/"))}
        self._numbers: dict[bytes, int] = {}
        self._linked: dict[tuple[int, ...], int] = {}
        self._inodes: dict[Identity, int] = {}
        self._open: dict[int, int] = {}
        self._read_files: set[Identity] = set()
        self.changed_under_it: list[str] = []  # These changed while the guest was reading them.
        self.handlers: dict[int, fuse.Handler] = {
            Operation.LOOKUP: self._look_up, Operation.READ: self._read,
            Operation.READDIR: self._list,
            Operation.READLINK: lambda node, _: os.readlink(self._nodes[node].path),
            Operation.GETATTR: lambda node, _: fuse.attributes_reply(self._attributes(node))}

    def close(self) -> None:
        while self._open:
            os.close(self._open.popitem()[1])

    def was_read(self, name: str) -> bool:
        return os.path.exists(name) and _identity(os.stat(name)) in self._read_files

    def _inode(self, status: os.stat_result) -> int:
        return self._inodes.setdefault(_identity(status), len(self._inodes) + 1)

    def _attributes(self, node: int) -> bytes:
        """The guest's root stands for the user, so it owns what the user owns."""
        status = self._nodes[node].status
        owner = (0 if status.st_uid == os.geteuid() else status.st_uid,
                 0 if status.st_gid == os.getegid() else status.st_gid)
        return fuse.attributes(self._inode(status), status.st_mode, status.st_size, status.st_nlink,
                               owner, status.st_mtime_ns, status.st_rdev)

    def _add(self, path: bytes, status: os.stat_result) -> int:
        """The hard links of a file share one node."""
        number = len(self._nodes) + 1
        if stat.S_ISREG(status.st_mode) and status.st_nlink > 1:
            number = self._linked.setdefault(_version(status), number)
        self._nodes.setdefault(number, _Node(path, status))
        return number

    def _look_up(self, parent: int, fields: bytes) -> bytes:
        name, folder = fields.rstrip(b"\0"), self._nodes[parent]
        if b"/" in name or name in (b".", b"..") or not stat.S_ISDIR(folder.status.st_mode):
            raise fuse.failure(errno.EINVAL)
        path = os.path.join(folder.path, name)
        if path not in self._numbers:
            try:
                if is_the_guests_own(path):
                    raise fuse.failure(errno.ENOENT)
                self._numbers[path] = self._add(path, os.lstat(path))
            except FileNotFoundError:
                return fuse.entry_reply(0, fuse.attributes(0, 0))
        return fuse.entry_reply(self._numbers[path], self._attributes(self._numbers[path]))

    def _descriptor(self, node: int) -> int:
        """Recently used files stay open, so a program rebuilt on the host runs on in the guest."""
        descriptor = self._open.pop(node, None)
        if descriptor is None:
            descriptor = os.open(self._nodes[node].path,
                                 os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY)
        self._open[node] = descriptor
        if len(self._open) > MOST_OPEN_FILES:
            os.close(self._open.pop(next(iter(self._open))))
        return descriptor

    def _read(self, node: int, fields: bytes) -> bytes:
        offset, size = fuse.TRANSFER.unpack_from(fields)
        file, descriptor = self._nodes[node], self._descriptor(node)
        data = os.pread(descriptor, size, offset)
        # The guest would otherwise join parts of two versions, or cut the new at the old's size.
        if _version(os.fstat(descriptor)) != _version(file.status):
            self.changed_under_it.append(os.fsdecode(file.path))
            raise fuse.failure(errno.ESTALE)
        self._read_files.add(_identity(file.status))
        return data

    def _listing(self, path: bytes) -> list[bytes]:
        entries: list[bytes] = []
        for name in (b".", b"..", *sorted(os.listdir(path))):
            try:
                status = os.lstat(os.path.join(path, name))
                inode, mode = self._inode(status), status.st_mode
            except OSError:
                inode, mode = fuse.ROOT, 0
            entries.append(fuse.directory_entry(inode, len(entries) + 1, mode, name))
        return entries

    def _list(self, node: int, fields: bytes) -> bytes:
        offset, size = fuse.TRANSFER.unpack_from(fields)
        folder, entries = self._nodes[node], b""
        folder.listing = folder.listing or self._listing(folder.path)
        while offset < len(folder.listing) and len(entries) + len(folder.listing[offset]) <= size:
            entries += folder.listing[offset]
            offset += 1
        return entries
