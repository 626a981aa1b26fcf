"""What the emulated Linux boots with: its first program, its modules and any packed files.

Its format is in Linux's Documentation/driver-api/early-userspace/buffer-format.rst.
"""
import os
import re
import stat
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

from ...paths import artifact
from .modules import Module

OWN_FOLDER = "/.pmuprobe"
INIT = f"{OWN_FOLDER}/init"
FOLDER, PROGRAM, TEXT = stat.S_IFDIR | 0o755, stat.S_IFREG | 0o755, stat.S_IFREG | 0o644
BOOT_TIME = 943_920_000  # 1999-11-30, which Linux makes of a real-time clock that reads 0
LIBRARY_CACHE = Path("/etc/ld.so.cache")

_LIBRARY = re.compile(r"^\t(?:.* => )?(/.*) \(0x[0-9a-f]+\)$", re.M)

Entry = tuple[str | Path, int, bytes]


def is_elf(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def libraries(files: Sequence[Path]) -> list[Path]:
    """What the dynamic loader reads for the programs among these."""
    if not (programs := list(filter(is_elf, files))):
        return []
    listing = subprocess.run(["ldd", *programs], capture_output=True, stdin=subprocess.DEVNULL)
    found = dict.fromkeys(_LIBRARY.findall(os.fsdecode(listing.stdout)))
    return [*map(Path, found), *[LIBRARY_CACHE] * (bool(found) and LIBRARY_CACHE.exists())]


def _way_to(path: Path) -> Iterator[Path]:
    """Yields each directory and link on the way to an existing path, and then the path's target."""
    for step in (*reversed(path.parents[:-1]), path):
        place = step.parent.resolve() / step.name
        if step.name not in ("", ".."):
            yield place
            if place.is_symlink():
                yield from _way_to(place.parent / place.readlink())


def _packed(files: Sequence[Path]) -> Iterator[Entry]:
    """Yields the entries for the files and their libraries. A directory comes without its
    content."""
    wanted = [*(path.absolute() for path in files), *libraries(files)]
    for path in dict.fromkeys(step for path in wanted for step in _way_to(path)):
        mode = path.lstat().st_mode
        yield path, mode, (os.readlink(bytes(path)) if stat.S_ISLNK(mode)
                           else path.read_bytes() if stat.S_ISREG(mode) else b"")


def _entries(modules: Sequence[Module], packed: Sequence[Path]) -> Iterator[Entry]:
    yield from ((folder, FOLDER, b"") for folder in ("/tmp", "/var", "/var/tmp", OWN_FOLDER))
    yield from _packed(packed)
    yield from ((f"{OWN_FOLDER}/{module.name}", TEXT, module.content) for module in modules)
    yield f"{OWN_FOLDER}/modules", TEXT, os.fsencode("".join(
        f"{OWN_FOLDER}/{module.name} {module.parameters}\0" for module in modules))
    yield INIT, PROGRAM, artifact("emulator-init").read_bytes()
    yield "TRAILER!!!", 0, b""


def _record(path: str | Path, mode: int, content: bytes) -> Iterator[bytes]:
    """Owners and times are fixed, so that the same files make the same run."""
    name = os.fsencode(path).lstrip(b"/") + b"\0"
    fields = (0, mode, 0, 0, 1, BOOT_TIME, len(content), 0, 0, 0, 0, len(name), 0)
    header = b"070701" + b"".join(b"%08x" % field for field in fields) + name
    for part in (header, content):
        yield from (part, bytes(-len(part) % 4))


def archive(modules: Sequence[Module], packed: Sequence[Path]) -> bytes:
    return b"".join(part for entry in _entries(modules, packed) for part in _record(*entry))
