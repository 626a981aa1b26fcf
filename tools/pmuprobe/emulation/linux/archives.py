"""Reads compressed files and packages. libarchive is imported late, by the code that needs it."""
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from ...errors import UserError
from ...text import MIB

SIZE_LIMIT = 512 * MIB


def _content(entry: Any, name: Path) -> bytes:
    content = bytearray()
    for block in entry.get_blocks(MIB):
        content += block
        if len(content) > SIZE_LIMIT:
            raise UserError(f"{name} unpacks to more than the limit of {SIZE_LIMIT // MIB} MiB")
    return bytes(content)


def decompressed(data: bytes, name: Path) -> bytes:
    """Data that is not compressed stays as it is."""
    import libarchive

    try:
        with libarchive.memory_reader(data, format_name="raw") as archive:
            return b"".join(_content(entry, name) for entry in archive)
    except libarchive.ArchiveError as error:
        raise UserError(f"{name} is cut or damaged: {error.msg}") from error


def package_files(package: Path, wanted: Callable[[str], object]) -> Iterator[tuple[str, bytes]]:
    """The path and content of each wanted file of a .deb."""
    import libarchive

    try:
        with package.open("rb") as deb, libarchive.fd_reader(deb.fileno()) as members:
            data = b"".join(_content(member, package) for member in members
                            if member.pathname.startswith("data.tar"))
        with libarchive.memory_reader(data) as files:
            yield from ((file.pathname, _content(file, package)) for file in files
                        if file.isreg and wanted(file.pathname))
    except libarchive.ArchiveError as error:
        raise UserError(f"{package} is cut or damaged: {error.msg}") from error
