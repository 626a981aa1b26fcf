"""Loads an unpacked Linux by its 64-bit boot protocol (Documentation/arch/x86/boot.rst)."""
import os
import struct
from dataclasses import dataclass
from pathlib import Path

from ...errors import UserError
from ...text import MIB
from . import acpi
from .layout import EMULATOR_ADDRESS
from .loaded import AVAILABLE, LOW_MEMORY, RESERVED, Loaded

RAM_SIZE = EMULATOR_ADDRESS
PAGE = 4096
PAGE_TABLES, ZERO_PAGE, COMMAND_LINE, INITRAMFS = 0x1000, 0x7000, 0x2_0000, 512 * MIB
TABLE_ENTRY, GIGABYTE_PAGE = 0x3, 0x83
MEMORY_MAP = ((0, LOW_MEMORY, AVAILABLE), (LOW_MEMORY, MIB - LOW_MEMORY, RESERVED),
              (MIB, RAM_SIZE - MIB, AVAILABLE))

# Offsets in the zero page, which has the setup header where the bzImage has it.
RSDP_ADDRESS, E820_COUNT, E820_TABLE = 0x70, 0x1E8, 0x2D0
SETUP_HEADER, SETUP_HEADER_END = 0x1F1, 0x290
LOADER_TYPE, RAMDISK, COMMAND_LINE_POINTER, COMMAND_LINE_LIMIT = 0x210, 0x218, 0x228, 0x238
UNLISTED_LOADER = 0xFF


@dataclass(frozen=True)
class Linux:
    """What Linux needs besides its image, which is flat and is loaded at `address`."""

    setup: bytes  # the start of the bzImage
    address: int
    entry: int
    initramfs: Path
    console: Path  # This file gets the kernel's messages, from COM2.
    streams: dict[int, int]  # the descriptor that QEMU inherits for each stream of hypercall.h
    com1_is_nested: bool = False  # COM1 belongs to a nested guest, and is standard output.


def _zero_page(linux: Linux) -> bytes:
    page = bytearray(PAGE)
    page[SETUP_HEADER:SETUP_HEADER_END] = linux.setup[SETUP_HEADER:SETUP_HEADER_END]
    page[LOADER_TYPE], page[E820_COUNT] = UNLISTED_LOADER, len(MEMORY_MAP)
    struct.pack_into("<Q", page, RSDP_ADDRESS, acpi.ADDRESS)
    struct.pack_into("<II", page, RAMDISK, INITRAMFS, linux.initramfs.stat().st_size)
    struct.pack_into("<I", page, COMMAND_LINE_POINTER, COMMAND_LINE)
    for number, region in enumerate(MEMORY_MAP):
        struct.pack_into("<QQI", page, E820_TABLE + 20 * number, *region)
    return bytes(page)


def load(image: Path, linux: Linux, options: tuple[str, ...], tables: bytes) -> Loaded:
    command_line = os.fsencode(" ".join(options))
    (limit,) = struct.unpack_from("<I", linux.setup, COMMAND_LINE_LIMIT)
    if len(command_line) > limit:
        raise UserError(f"--append: Linux's command line would have {len(command_line):,} bytes, "
                        f"and its limit is {limit:,}")
    first_gigabyte = (struct.pack("<Q", PAGE_TABLES + PAGE | TABLE_ENTRY).ljust(PAGE, b"\0")
                      + struct.pack("<Q", GIGABYTE_PAGE))
    return Loaded({PAGE_TABLES: first_gigabyte, ZERO_PAGE: _zero_page(linux),
                   COMMAND_LINE: command_line + b"\0", acpi.ADDRESS: tables, linux.address: image,
                   INITRAMFS: linux.initramfs},
                  RAM_SIZE, linux.entry, rsi=ZERO_PAGE, cr3=PAGE_TABLES)
