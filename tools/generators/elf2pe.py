"""Wraps the kernel's ELF as a UEFI application: elf2pe.py KERNEL.elf KERNEL.efi

objcopy can do most of this, but not set NX_COMPAT, and its options differ between versions.
The layouts are those of the PE Format specification.
"""
import struct
import sys
from dataclasses import dataclass
from pathlib import Path

from elftools.elf.constants import P_FLAGS
from elftools.elf.elffile import ELFFile

ENTRY_SYMBOL = "uefi_entry"
PAGE = 4096

MACHINE_AMD64 = 0x8664
FILE_EXECUTABLE_LARGE_ADDRESSES_NO_DEBUG = 0x0222
PE32_PLUS = 0x20B
SUBSYSTEM_EFI_APPLICATION = 10
DLL_NX_COMPAT = 0x0100
DATA_DIRECTORIES = 16
BASE_RELOCATION_DIRECTORY = 5
SECTION_CODE = 0x60000020  # read and execute
SECTION_DATA = 0xC0000040  # read and write
SECTION_READ_ONLY = 0x40000040
SECTION_DISCARDABLE = 0x42000040

# The kernel relocates itself, but some firmware refuses an image with no such table.
EMPTY_RELOCATIONS = struct.pack("<IIHH", PAGE, 12, 0, 0)
# Under Secure Boot, shim starts only programs that it could revoke by name and generation. A line
# has the name and the generation, and then the vendor, package, version and URL, which only people
# read.
SBAT = b"""sbat,1,SBAT Version,sbat,1,https://github.com/rhboot/shim/blob/main/SBAT.md
pmuprobe,1,pmuprobe,pmuprobe,-,-
"""


@dataclass(frozen=True)
class Section:
    name: bytes
    address: int
    size: int
    data: bytes
    flags: int


def whole_pages(size: int) -> int:
    return -(-size // PAGE) * PAGE


def loaded_segments(elf: ELFFile) -> list[Section]:
    segments = []
    for segment in elf.iter_segments("PT_LOAD"):
        name, access = ((b".text", SECTION_CODE) if segment["p_flags"] & P_FLAGS.PF_X
                        else (b".data", SECTION_DATA))
        segments.append(Section(name, segment["p_vaddr"], segment["p_memsz"], segment.data(),
                                access))
    return segments


def portable_executable(segments: list[Section], entry: int) -> bytes:
    text, data = segments
    base = text.address - PAGE  # the headers take the first page
    sbat = Section(b".sbat", whole_pages(data.address + data.size), len(SBAT), SBAT,
                   SECTION_READ_ONLY)
    relocations = Section(b".reloc", sbat.address + PAGE, len(EMPTY_RELOCATIONS), EMPTY_RELOCATIONS,
                          SECTION_DISCARDABLE)
    sections = [text, data, sbat, relocations]

    table = body = b""
    for section in sections:
        stored = section.data.ljust(whole_pages(len(section.data)), b"\0")
        table += struct.pack("<8sIIII12xI", section.name, section.size, section.address - base,
                             len(stored), PAGE + len(body), section.flags)
        body += stored

    directories = [(0, 0)] * DATA_DIRECTORIES
    directories[BASE_RELOCATION_DIRECTORY] = (relocations.address - base, relocations.size)
    optional = b"".join([
        struct.pack("<H2xII4xII", PE32_PLUS, whole_pages(text.size), whole_pages(data.size),
                    entry - base, text.address - base),
        struct.pack("<8xII16xII4x", PAGE, PAGE, relocations.address + PAGE - base, PAGE),
        struct.pack("<HH36xI", SUBSYSTEM_EFI_APPLICATION, DLL_NX_COMPAT, DATA_DIRECTORIES),
        *(struct.pack("<II", *directory) for directory in directories)])
    dos = struct.pack("<2s58xI", b"MZ", 64)
    coff = struct.pack("<4sHH12xHH", b"PE", MACHINE_AMD64, len(sections), len(optional),
                       FILE_EXECUTABLE_LARGE_ADDRESSES_NO_DEBUG)
    return (dos + coff + optional + table).ljust(PAGE, b"\0") + body


if __name__ == "__main__":
    source, target = map(Path, sys.argv[1:])
    with source.open("rb") as stream:
        kernel = ELFFile(stream)
        (start,) = kernel.get_section_by_name(".symtab").get_symbol_by_name(ENTRY_SYMBOL)
        target.write_bytes(portable_executable(loaded_segments(kernel), start["st_value"]))
