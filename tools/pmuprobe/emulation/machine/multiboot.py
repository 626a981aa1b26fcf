"""Loads a kernel as the Multiboot 0.6.96 or Multiboot2 2.0 specification says."""
import struct
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ...errors import UserError
from ...text import MIB
from . import acpi, bios, sections
from .elf import MAGIC_32, MAGIC_64, Segment, flattened
from .loaded import AVAILABLE, LOW_MEMORY, RESERVED, Loaded
from .multiboot_header import read_image
from .sections import Sections

KIB = 1024
LOADER_NAME = b"pmuprobe emulator\0"
# Xen takes the first word of a command line for the file's name, unless its loader is GRUB 2.
V2_LOADER_NAME = b"pmuprobe emulator, like GRUB 2\0"
RAM_SIZE = 1024 * MIB
PAGE_SIZE = 4 * KIB
# GRUB puts Multiboot 1's information here, within reach of a kernel that maps only low memory.
INFORMATION = 64 * KIB
INFORMATION_SIZE = LOW_MEMORY - INFORMATION
MEMORY_MAP = ((0, LOW_MEMORY, AVAILABLE), (LOW_MEMORY, MIB - LOW_MEMORY, RESERVED),
              (MIB, RAM_SIZE - MIB, AVAILABLE))
MEMORY_SIZES = (LOW_MEMORY // KIB, (RAM_SIZE - MIB) // KIB)

V1_BOOTED, V2_BOOTED = 0x2BADB002, 0x36D76289
V1_INFORMATION_SIZE = 120
V1_MODULE = struct.Struct("<3I4x")
# Memory sizes, command line, modules, memory map and the loader's name.
V1_FLAGS = 1 << 0 | 1 << 2 | 1 << 3 | 1 << 6 | 1 << 9
V1_HAS_SECTIONS = 1 << 5
TAG_END, TAG_COMMAND_LINE, TAG_LOADER, TAG_MODULE, TAG_MEMORY_SIZES = range(5)
TAG_MEMORY_MAP, TAG_SECTIONS, TAG_OLD_RSDP, TAG_NEW_RSDP, TAG_LOAD_BASE = 6, 9, 14, 15, 21


class Module(NamedTuple):
    path: Path
    arguments: tuple[str, ...] = ()


class Placed(NamedTuple):
    start: int
    data: bytes
    string: bytes

    @property
    def end(self) -> int:
        return self.start + len(self.data)


def _v1_information(command_line: bytes, modules: Sequence[Placed], elf: Sections | None) -> bytes:
    body = bytearray(V1_INFORMATION_SIZE)

    def place(data: bytes) -> int:
        body.extend(bytes(-len(body) % 4) + data)
        return INFORMATION + len(body) - len(data)

    memory_map = b"".join(struct.pack("<IQQI", 20, *region) for region in MEMORY_MAP)
    listed = b"".join(V1_MODULE.pack(module.start, module.end, place(module.string))
                      for module in modules)
    symbols = (elf.total, elf.header_size, place(elf.headers), elf.names) if elf else (0,) * 4
    fields = struct.pack("<3I4x9I12xI", V1_FLAGS | V1_HAS_SECTIONS * bool(elf), *MEMORY_SIZES,
                         place(command_line), len(modules), place(listed), *symbols,
                         len(memory_map), place(memory_map), place(LOADER_NAME))
    return fields + body[len(fields):]


def _v2_information(command_line: bytes, modules: Sequence[Placed], tables: bytes,
                    base: int, elf: Sections | None) -> bytes:
    tags = [
        (TAG_COMMAND_LINE, command_line),
        (TAG_LOADER, V2_LOADER_NAME),
        *((TAG_MODULE, struct.pack("<II", module.start, module.end) + module.string)
          for module in modules),
        (TAG_MEMORY_SIZES, struct.pack("<II", *MEMORY_SIZES)),
        (TAG_MEMORY_MAP, struct.pack("<II", 24, 0) + b"".join(struct.pack("<QQI4x", *region)
                                                              for region in MEMORY_MAP)),
        *([(TAG_SECTIONS, struct.pack("<3I", elf.total, elf.header_size, elf.names) + elf.headers)]
          if elf else []),
        (TAG_OLD_RSDP, tables[:acpi.RSDP_V1_SIZE]),
        (TAG_NEW_RSDP, tables[:acpi.RSDP_SIZE]),
        (TAG_LOAD_BASE, struct.pack("<I", base)),
        (TAG_END, b""),
    ]
    body = b"".join(struct.pack("<II", kind, 8 + len(content)) + content + bytes(-len(content) % 8)
                    for kind, content in tags)
    return struct.pack("<I4x", 8 + len(body)) + body


def _above_rom(segment: Segment) -> Segment:
    """With -Ttext=0x100000, ld puts the ELF header into the page below. QEMU boots such a file."""
    if segment.address != MIB - PAGE_SIZE or not segment.data.startswith((MAGIC_32, MAGIC_64)):
        return segment
    return segment._replace(address=MIB, data=segment.data[PAGE_SIZE:],
                            size=max(segment.size - PAGE_SIZE, 0))


def _string(name: str, words: Sequence[str], is_v1: bool) -> bytes:
    """By custom, a Multiboot 1 command line starts with the file's name."""
    return " ".join([name, *words] if is_v1 else words).encode(errors="surrogateescape") + b"\0"


def _place_modules(modules: Sequence[Module], end: int, is_v1: bool) -> list[Placed]:
    """Each module starts on a new page, behind the kernel's `end`."""
    placed: list[Placed] = []
    for path, arguments in modules:
        start = end + -end % PAGE_SIZE
        try:
            with path.open("rb") as file:
                data = file.read(RAM_SIZE - start + 1)
        except OSError as error:
            raise UserError(f"cannot read the module {path}: {error.strerror}") from error
        end = start + len(data)
        if end > RAM_SIZE:
            raise UserError(f"the module {path} does not fit into {RAM_SIZE // MIB} MiB of RAM")
        placed.append(Placed(start, data, _string(str(path), arguments, is_v1)))
    return placed


def load(path: Path, options: tuple[str, ...], modules: Sequence[Module], tables: bytes,
         with_sections: bool) -> Loaded:
    is_v1, listed, entry, elf = read_image(path)
    segments = list(map(_above_rom, listed))
    end = max((segment.address + segment.size for segment in segments), default=0)
    if not 0 < end <= RAM_SIZE or any(segment.address < MIB for segment in segments):
        raise UserError(f"{path} must load between 1 MiB and {RAM_SIZE // MIB} MiB")
    base, image = flattened(segments)
    command_line = _string("kernel", options, is_v1)
    end += -end % PAGE_SIZE
    extra = sections.placed(elf, end, RAM_SIZE // 2 - end) if elf and with_sections else None
    content = extra.content if extra else b""
    placed = _place_modules(modules, end + len(content), is_v1)
    information = (_v1_information(command_line, placed, extra) if is_v1
                   else _v2_information(command_line, placed, tables, base, extra))
    if len(information) > INFORMATION_SIZE:
        raise UserError(f"the boot options are longer than {INFORMATION_SIZE // KIB} KiB")
    return Loaded({**bios.memory(), acpi.ADDRESS: tables, base: image, INFORMATION: information,
                   **({end: content} if content else {}),
                   **{module.start: module.data for module in placed if module.data}},
                  RAM_SIZE, entry, rax=V1_BOOTED if is_v1 else V2_BOOTED, rbx=INFORMATION)
