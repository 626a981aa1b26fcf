"""What an emulated Linux is to do, and the records that tell tools/emulator/init/init.c."""
import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ...errors import UserError
from ...text import MIB
from ..machine.linux_boot import RAM_SIZE
from .host_files import is_the_guests_own
from .initramfs import OWN_FOLDER, libraries
from .kernel import Kernel

INHERITED = ("PATH", "LD_LIBRARY_PATH")
# The guest's date is 2037-01-01: fixed so that a run repeats, and later than the user's files for
# `make`'s sake.
DATE = 2_114_380_800
PART = 128 << 10
MOST_PRELOADED = RAM_SIZE * 3 // 4


@dataclass(frozen=True)
class Job:
    command: tuple[str, ...]
    kernel: Kernel
    cpu: str
    smp: int = 1
    faults: tuple[str, ...] = ()
    noise: int | None = None
    append: str = ""
    # With a list, the guest has these files and their libraries instead of all of the host's, and
    # its kernel needs no FUSE.
    packed: tuple[Path, ...] | None = None
    preloaded: tuple[Path, ...] = ()
    own_files: tuple[Path, ...] = ()  # These go to OWN_FOLDER, whose name is the same in every run.
    fetch: tuple[Path, ...] = ()
    is_users: bool = False  # as in tools/emulator/init/command.h
    com1_is_nested: bool = False  # as in emulator.linux_boot.Linux
    trace: str | None = None
    qemu: str | None = None  # as --qemu gives it
    counters: int | None = None  # as in emulator.Request


def check_is_the_hosts(flag: str, path: str | Path) -> None:
    if is_the_guests_own(os.fsencode(os.path.realpath(path)) + b"/"):
        raise UserError(f"{flag} {path}: the emulated machine has its own /proc, /sys and /dev")


def _files_in(folder: str) -> Iterator[Path]:
    for parent, folders, names in os.walk(os.path.realpath(folder)):
        folders[:] = sorted(name for name in folders
                            if not is_the_guests_own(os.fsencode(Path(parent, name)) + b"/"))
        yield from (path for name in sorted(names) if not (path := Path(parent, name)).is_symlink())


def to_preload(names: list[str]) -> tuple[Path, ...]:
    """The files that --file means: a directory's, or a program with its libraries."""
    files: dict[Path, int] = {}
    size = 0
    for name in names:
        if not (found := name if os.path.exists(name) else shutil.which(name)):
            raise UserError(f"--file {name}: no such file, directory or program")
        check_is_the_hosts("--file", found)
        if not os.access(found, os.R_OK):
            raise UserError(f"--file {name}: you may not read it")
        file = Path(found).absolute()
        for path in _files_in(found) if file.is_dir() else (file, *libraries([file])):
            if path not in files and path.is_file() and os.access(path, os.R_OK):
                size += files.setdefault(path, path.stat().st_size)
            if size > MOST_PRELOADED:
                raise UserError(f"--file {name}: no more than {MOST_PRELOADED // MIB:,} MiB fit in "
                                "the guest's memory. The command can read it without --file")
    return tuple(files)


def records(job: Job, has_input: bool) -> Iterator[bytes]:
    home = os.environ.get("HOME", "")
    needs_directory = job.packed is None or not all(map(Path.is_absolute, job.packed))
    yield from map(os.fsencode, [
        *[f"H{DATE}"] * (job.packed is None), *["I"] * has_input, *["U"] * job.is_users,
        f"D{Path.cwd() if needs_directory else '/'}",
        f"EHOME={home if job.packed is None and os.path.isdir(home) else '/tmp'}",
        *(f"E{name}={os.environ[name]}" for name in INHERITED if name in os.environ),
        *(f"A{argument}" for argument in job.command), *(f"F{path}" for path in job.fetch),
        *(f"P{path}" for path in job.preloaded)])
    for path in job.own_files:
        yield os.fsencode(f"O{OWN_FOLDER}/{path.name}")
        with path.open("rb") as file:
            while part := file.read(PART):
                yield b"C" + part
