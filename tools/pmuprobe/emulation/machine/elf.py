"""The little of ELF that loading needs."""
import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from ...errors import UserError
from ...text import MIB

SIZE_LIMIT = 256 * MIB
MAGIC_32, MAGIC_64 = b"\x7fELF\x01\x01", b"\x7fELF\x02\x01"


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
    file: Any  # pyelftools' ELFFile, which has no type annotations

    def section(self, name: str) -> bytes:
        return bytes(self.file.get_section_by_name(name).data())

    def flat(self) -> tuple[int, bytes]:
        return flattened(self.segments)


def flattened(segments: Sequence[Segment]) -> tuple[int, bytes]:
    """Returns the lowest address, and all segments as one block, without the trailing BSS."""
    base = min(segment.address for segment in segments)
    image = bytearray()
    for segment in sorted(segment for segment in segments if segment.data):
        image.extend(bytes(max(0, segment.address - base - len(image))))
        image[segment.address - base:] = segment.data
    return base, bytes(image)


def parse_elf(path: Path, data: bytes) -> Elf:
    # The import is here so that only the commands that load a file pay its 25 ms.
    from elftools.common.exceptions import ELFError
    from elftools.elf.elffile import ELFFile

    damaged = UserError(f"{path} is a cut or damaged ELF file")
    try:
        file = ELFFile(io.BytesIO(data))
        loaded = [segment for segment in file.iter_segments("PT_LOAD") if segment["p_memsz"]]
    except (ELFError, OverflowError, ValueError) as error:
        raise damaged from error
    if any(segment["p_offset"] + segment["p_filesz"] > len(data) for segment in loaded):
        raise damaged
    return Elf(data, file["e_entry"], tuple(
        Segment(segment["p_paddr"], segment["p_vaddr"], segment.data(),
                max(segment["p_memsz"], segment["p_filesz"])) for segment in loaded), file)


def read_elf(path: Path) -> Elf:
    try:
        with path.open("rb") as file:
            data = file.read(len(MAGIC_64))
            if data not in (MAGIC_32, MAGIC_64):
                raise UserError(f"{path} is not an x86 ELF file")
            data += file.read(SIZE_LIMIT)
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from error
    if len(data) > SIZE_LIMIT:
        raise UserError(f"{path} is larger than the limit of {SIZE_LIMIT // MIB} MiB")
    return parse_elf(path, data)
