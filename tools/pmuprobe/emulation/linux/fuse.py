"""The server's side of FUSE (Linux's include/uapi/linux/fuse.h), as far as it is needed here.

libfuse and virtiofsd own their device and their threads. Here each request comes as bytes, and the
emulated machine stands still until it has the reply, which is what lets a run repeat.
"""
import errno
import os
import stat
import struct
from collections.abc import Callable, Mapping
from enum import IntEnum

VERSION = (7, 31)
ROOT = 1
FOR_EVER = 1 << 30  # in seconds
READ_AHEAD, LARGEST_WRITE, BLOCK, NAME_LIMIT = 32 << 10, 64 << 10, 4096, 255
ATOMIC_O_TRUNC, BIG_WRITES, CACHE_SYMLINKS = 1 << 3, 1 << 5, 1 << 23
NANOSECONDS = 10**9

REQUEST, REPLY = struct.Struct("<4xIQQ16x"), struct.Struct("<IiQ")
TRANSFER = struct.Struct("<8xQI20x")  # the offset and size of a read or write


class Operation(IntEnum):
    LOOKUP = 1
    FORGET = 2
    GETATTR = 3
    SETATTR = 4
    READLINK = 5
    OPEN = 14
    READ = 15
    WRITE = 16
    STATFS = 17
    RELEASE = 18
    INIT = 26
    READDIR = 28
    INTERRUPT = 36
    IOCTL = 39
    BATCH_FORGET = 42


# A handler turns a node and the request's own fields into the reply's. It may raise OSError.
Handler = Callable[[int, bytes], bytes]


def failure(number: int) -> OSError:
    return OSError(number, os.strerror(number))


def attributes(inode: int, mode: int, size: int = 0, links: int = 1,
               owner: tuple[int, int] = (0, 0), modified_ns: int = 0, device: int = 0) -> bytes:
    """All three times are the same, since reading a file would change its atime on the host."""
    seconds, rest = divmod(modified_ns, NANOSECONDS)
    return struct.pack("<3Q3q10I", inode, size, -(-size // 512), *[seconds] * 3, *[rest] * 3, mode,
                       links, *owner, device % (1 << 32), BLOCK, 0)


def attributes_reply(packed: bytes) -> bytes:
    return struct.pack("<Q8x", FOR_EVER) + packed


def entry_reply(node: int, packed: bytes) -> bytes:
    """Node 0 says that there is no such name."""
    return struct.pack("<Q8xQQ8x", node, FOR_EVER, FOR_EVER) + packed


def directory_entry(inode: int, next_offset: int, mode: int, name: bytes) -> bytes:
    return (struct.pack("<QQII", inode, next_offset, len(name), stat.S_IFMT(mode) >> 12) + name
            + bytes(-len(name) % 8))


def _no_ioctl(node: int, fields: bytes) -> bytes:
    raise failure(errno.ENOTTY)


_COMMON: dict[int, Handler] = {
    Operation.INIT: lambda *_: struct.pack(
        "<4I4x2I36x", *VERSION, READ_AHEAD, ATOMIC_O_TRUNC | BIG_WRITES | CACHE_SYMLINKS,
        LARGEST_WRITE, 1),
    Operation.STATFS: lambda *_: struct.pack("<40x3I28x", BLOCK, NAME_LIMIT, BLOCK),
    Operation.IOCTL: _no_ioctl,
}


def reply(request: bytes, handlers: Mapping[int, Handler]) -> bytes:
    """Returns no bytes for a request that takes no reply. An operation with no handler gets ENOSYS,
    after which Linux stops asking for it."""
    operation, unique, node = REQUEST.unpack_from(request)
    if operation in (Operation.FORGET, Operation.BATCH_FORGET, Operation.INTERRUPT):
        return b""
    try:
        if not (handler := handlers.get(operation) or _COMMON.get(operation)):
            raise failure(errno.ENOSYS)
        fields = handler(node, request[REQUEST.size:])
    except OSError as error:
        return REPLY.pack(REPLY.size, -(error.errno or errno.EIO), unique)
    return REPLY.pack(REPLY.size + len(fields), 0, unique) + fields
