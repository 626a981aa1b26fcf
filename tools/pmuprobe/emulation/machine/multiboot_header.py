"""Finds a kernel's Multiboot or Multiboot2 header, and by it what to load and where to start."""
import re
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ...errors import UserError
from .elf import Elf, Segment
from .kernel_file import KINDS, KINDS_WITHOUT_HEADER, described, elf_in, read_kernel

V1_HAS_ADDRESSES = 1 << 16
TAG_END, TAG_ADDRESSES, TAG_ENTRY = 0, 2, 3


class Format(NamedTuple):
    name: str
    magic: int
    searched: int  # The header lies within this many bytes from the file's start.
    alignment: int
    words: int  # The header starts with this many words that sum to zero.


V1 = Format("Multiboot", 0x1BADB002, 8192, 4, 3)
V2 = Format("Multiboot2", 0xE85250D6, 32768, 8, 4)


class Image(NamedTuple):
    is_v1: bool
    segments: tuple[Segment, ...]
    entry: int
    elf: Elf | None = None  # This is None unless the segments came from the ELF headers.


def _words(data: bytes, at: int, count: int) -> tuple[int, ...]:
    return struct.unpack(f"<{count}I", data[at:at + 4 * count].ljust(4 * count, b"\0"))


def _candidates(data: bytes, form: Format) -> Iterator[tuple[int, str | None]]:
    """Yields each offset of the magic number, with the flaw that makes it no header, or None."""
    for found in re.finditer(re.escape(struct.pack("<I", form.magic)), data):
        at = found.start()
        if sum(_words(data, at, form.words)) % 2**32:
            if at < form.searched and at % form.alignment == 0:
                yield at, f"has a wrong checksum: its first {form.words} words must sum to 0"
        elif at >= form.searched:
            yield at, (f"lies beyond the first {form.searched // 1024} KiB: put its section "
                       "first in the linker script, and link with -n")
        else:
            yield at, (f"must be aligned to {form.alignment} bytes"
                       if at % form.alignment else None)


def _refusal(path: Path, data: bytes) -> UserError:
    """Says what is wrong with a file in which no header was found."""
    flaws = (f"the {form.name} header of {path}, at offset {at:#x}, {flaw}"
             for form in (V2, V1) for at, flaw in _candidates(data, form))
    return UserError(described(path, data, KINDS) or next(flaws, None)
                     or described(path, data, KINDS_WITHOUT_HEADER))


def _tags(data: bytes, form: Format, header: int) -> dict[int, int]:
    """Returns the offset of each tag's content. Multiboot 1 has the same fields at fixed places."""
    if form is V1:
        has_addresses = _words(data, header, 2)[1] & V1_HAS_ADDRESSES
        return {TAG_ADDRESSES: header + 12, TAG_ENTRY: header + 28} if has_addresses else {}
    tags, at = {}, header + 16
    while at + 8 <= min(len(data), form.searched):
        kind, size = struct.unpack_from("<H2xI", data, at)
        if kind == TAG_END or not size:
            break
        tags[kind] = at + 8
        at += size + -size % 8
    return tags


def _elf_entry(elf: Elf) -> int:
    return next((elf.entry - segment.virtual_address + segment.address for segment in elf.segments
                 if 0 <= elf.entry - segment.virtual_address < segment.size), elf.entry)


def _addressed_segment(path: Path, data: bytes, header: int, fields: int) -> Segment:
    header_address, start, end, bss_end = _words(data, fields, 4)
    if start == 0xFFFF_FFFF:  # In Multiboot2, this stands for the file's first byte.
        start = header_address - header
    offset = header - (header_address - start)
    size = end - start if end else len(data) - offset
    if not 0 <= offset <= header or not 0 < size <= len(data) - offset:
        raise UserError(f"{path} is cut, or the addresses in its Multiboot header do not fit it")
    return Segment(start, start, data[offset:offset + size], max(size, bss_end - start))


def read_image(path: Path) -> Image:
    """As in GRUB, addresses in the Multiboot header override those of an ELF file."""
    data = read_kernel(path)
    headers = ((form, at) for form in (V2, V1)
               for at, flaw in _candidates(data, form) if not flaw)
    if not (found := next(headers, None)):
        raise _refusal(path, data)
    form, header = found
    tags = _tags(data, form, header)
    entry = _words(data, tags[TAG_ENTRY], 1)[0] if TAG_ENTRY in tags else None
    if TAG_ADDRESSES in tags and entry is not None:
        segment = _addressed_segment(path, data, header, tags[TAG_ADDRESSES])
        return Image(form is V1, (segment,), entry)
    if kind := described(path, data, KINDS):
        raise UserError(kind)
    if not (elf := elf_in(path, data)):
        raise UserError(f"{path} is a flat binary whose {form.name} header has no load and entry "
                        "addresses: add those, or name the ELF file that it was made from")
    return Image(form is V1, elf.segments, _elf_entry(elf) if entry is None else entry, elf)
