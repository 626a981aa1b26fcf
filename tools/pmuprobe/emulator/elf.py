"""The little of ELF that loading needs."""
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ..errors import UserError
from ..text import MIB

SIZE_LIMIT = 256 * MIB
MAGIC_32, MAGIC_64 = b"\x7fELF\x01\x01", b"\x7fELF\x02\x01"
PT_LOAD = 1


class Segment(NamedTuple):
    address: int
    virtual_address: int
    data: bytes
    size: int


@dataclass(frozen=True)
class Elf:
    data: bytes
    entry: int
    segments: tuple[Segment, ...]

    def section(self, name: str) -> bytes:
        """Of a 64-bit file."""
        table, size, count, names = struct.unpack_from("<Q10xHHH", self.data, 40)
        headers = [struct.unpack_from("<I20xQQ", self.data, table + index * size)
                   for index in range(count)]
        return next(self.data[offset:offset + length] for label, offset, length in headers
                    if self.data.startswith(name.encode() + b"\0", headers[names][1] + label))


def _parse(data: bytes) -> Elf:
    wide = data.startswith(MAGIC_64)
    entry, table, size, count = struct.unpack_from("<QQ14xHH" if wide else "<II10xHH", data, 24)
    segments = []
    for index in range(count):
        kind, offset, virtual, address, stored, length = struct.unpack_from(
            "<I4x5Q" if wide else "<6I", data, table + index * size)
        if kind == PT_LOAD and length:
            (content,) = struct.unpack_from(f"{stored}s", data, offset)
            segments.append(Segment(address, virtual, content, max(length, stored)))
    return Elf(data, entry, tuple(segments))


def read_elf(path: Path) -> Elf:
    try:
        with path.open("rb") as file:
            data = file.read(len(MAGIC_64))
            if data not in (MAGIC_32, MAGIC_64):
                raise UserError(f"{path} is not an x86 ELF file")
            data += file.read(SIZE_LIMIT)
        if len(data) > SIZE_LIMIT:
            raise UserError(f"{path} is larger than the limit of {SIZE_LIMIT // MIB} MiB")
        return _parse(data)
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from error
    except (struct.error, OverflowError) as error:
        raise UserError(f"{path} is a cut or damaged ELF file") from error
