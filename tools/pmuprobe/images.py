"""The boot images: giving one options, and reading the logs that a run left on it."""
import os
import re
import shutil
import struct
import subprocess
import tempfile
import uuid
from collections.abc import Sequence
from pathlib import Path

from .errors import UserError

SECTOR = 512
PARTITION_TABLE = 446
MBR_SIGNATURE = b"\x55\xaa"
FAT_PARTITION_TYPES = {0x01, 0x04, 0x06, 0x0B, 0x0C, 0x0E, 0xEF}
GPT_HEADER = struct.Struct("<8s64xQ")  # the signature, and the first sector of the entries
GPT_ENTRY = struct.Struct("<16s16xQ88x")  # the type, and the first sector
GPT_ENTRIES = 128
EFI_SYSTEM_PARTITION = uuid.UUID("c12a7328-f81f-11d2-ba4b-00a0c93ec93b").bytes_le
ISO_MARK_OFFSET = 0x8001
ISO_MARK = b"CD001"

# With a fixed date, the same options make the same image, whose emulated boot then repeats to the
# instruction.
FIXED_DATE = "946684800"

CONFIG = "pmuprobe.cfg"
NO_MENU = "boot/grub/no-menu"
LOG_NAME = re.compile(r"PMU-[0-9]{4}\.LOG", re.IGNORECASE)


def _run(*command: str | Path) -> bytes:
    try:
        done = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL,
                              env={**os.environ, "MTOOLS_SKIP_CHECK": "1",
                                   "SOURCE_DATE_EPOCH": FIXED_DATE})
    except FileNotFoundError as error:
        raise UserError(f"{command[0]} is missing; `make deps` installs it") from error
    if done.returncode:
        raise UserError(f"{command[0]} failed: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout


def _read_at(image: Path, offset: int, size: int) -> bytes:
    with image.open("rb") as file:
        file.seek(offset)
        return file.read(size).ljust(size, b"\0")


def fat_offset(image: Path) -> int:
    """Where the FAT volume starts, in a whole disk or in the partition itself."""
    sector = _read_at(image, 0, SECTOR)
    if sector[SECTOR - 2:] == MBR_SIGNATURE:
        if b"FAT" in (sector[54:57], sector[82:85]):  # where FAT16 and FAT32 name themselves
            return 0
        for kind, first in struct.iter_unpack("<4xB3xI4x", sector[PARTITION_TABLE:-2]):
            if kind in FAT_PARTITION_TYPES:
                return int(first) * SECTOR
    signature, table = GPT_HEADER.unpack(_read_at(image, SECTOR, GPT_HEADER.size))
    if signature == b"EFI PART" and table < 1 << 32:
        entries = _read_at(image, table * SECTOR, GPT_ENTRIES * GPT_ENTRY.size)
        for kind, first in GPT_ENTRY.iter_unpack(entries):
            if kind == EFI_SYSTEM_PARTITION:
                return int(first) * SECTOR
    raise UserError(f"{image} is not a pmuprobe stick or image: it has no FAT partition. "
                    "If it is a saved log, `pmuprobe show` reads it")


def mtools(program: str, image: Path, *arguments: str | Path) -> bytes:
    """Runs one of mtools on the image's FAT volume, where ::/ is the root."""
    with tempfile.TemporaryDirectory() as folder:
        # mtools would take an @@ in the image's own path for the offset.
        link = Path(folder, "image")
        link.symlink_to(image.resolve())
        return _run(program, "-i", f"{link}@@{fat_offset(image)}", *arguments)


def with_options(image: Path, options: Sequence[str], out: Path) -> None:
    """Writes a copy of the ISO or the USB image that boots with these options, with no menu."""
    with tempfile.TemporaryDirectory() as folder:
        files = {CONFIG: Path(folder, "options"), NO_MENU: Path(folder, "empty")}
        files[CONFIG].write_bytes(os.fsencode("".join(f"{option}\n" for option in options)))
        files[NO_MENU].touch()
        if _read_at(image, ISO_MARK_OFFSET, len(ISO_MARK)) == ISO_MARK:
            out.unlink(missing_ok=True)
            maps = [word for name, file in files.items() for word in ("-map", str(file), name)]
            _run("xorriso", "-indev", f"stdio:{image}", "-outdev", f"stdio:{out}", *maps,
                 "-volume_date", "all_file_dates", f"={FIXED_DATE}", "-boot_image", "any", "replay")
        else:
            shutil.copyfile(image, out)
        for name, file in files.items():
            mtools("mcopy", out, "-o", file, f"::/{name}")


def root_names(image: Path) -> list[str]:
    listing = mtools("mdir", image, "-b", "-a", "::/").decode(errors="replace")
    return [line.removeprefix("::/") for line in listing.splitlines()]


def read_file(image: Path, name: str) -> bytes:
    return mtools("mtype", image, f"::/{name}")
