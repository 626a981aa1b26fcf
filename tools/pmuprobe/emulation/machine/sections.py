"""A kernel's ELF sections as GRUB hands them over: it also loads those that no segment holds."""
import struct
from typing import NamedTuple

from .elf import MAGIC_64, Elf

NO_BITS = 8
ALIGNMENT = 16
# The fields of a section's header from its type to its size, and where the address is among them.
NARROW, NARROW_ADDRESS = struct.Struct("<4xI4x3I"), 12
WIDE, WIDE_ADDRESS = struct.Struct("<4xI8x3Q"), 16


class Sections(NamedTuple):
    total: int
    header_size: int
    names: int  # The section with this index holds the names of all sections.
    headers: bytes
    content: bytes


def placed(elf: Elf, start: int, room: int) -> Sections | None:
    """Lays the content out at `start`. Returns None if the sections are missing or damaged."""
    at, count, size = (elf.file[key] for key in ("e_shoff", "e_shnum", "e_shentsize"))
    fields, place = ((WIDE, WIDE_ADDRESS) if elf.data.startswith(MAGIC_64)
                     else (NARROW, NARROW_ADDRESS))
    headers, content = bytearray(elf.data[at:at + count * size]), bytearray()
    if not count or size < fields.size or len(headers) < count * size:
        return None
    for header in range(0, len(headers), size):
        kind, address, offset, length = fields.unpack_from(headers, header)
        if not address and length and kind != NO_BITS:
            struct.pack_into("<I", headers, header + place, start + len(content))
            content += elf.data[offset:offset + length]
            content += bytes(-len(content) % ALIGNMENT)
            if len(content) > room:
                return None
    return Sections(count, size, elf.file["e_shstrndx"], bytes(headers), bytes(content))
