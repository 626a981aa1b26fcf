"""Reads the file that is to be booted, and names what it is if that cannot be done."""
import gzip
import re
import shlex
import zlib
from pathlib import Path

from ...errors import UserError
from ...text import MIB
from .elf import MAGIC_32, MAGIC_64, SIZE_LIMIT, Elf, parse_elf

GZIP_MAGIC = b"\x1f\x8b"

_UNPACK = "compressed with {0}: unpack it with `{0} -dc FILE >kernel`"
_IMAGE = "{}, and there is no BIOS or disk here: name the kernel that its boot loader loads"
_LINUX = "`pmuprobe exec --kernel {} -- COMMAND` boots that"
_ADD_HEADER = "with no Multiboot or Multiboot2 header: add one, as the Multiboot specification says"
# The first pattern that fits the start of a file tells what it is.
KINDS = {
    rb"\Z": "empty: build the kernel again",
    rb".{514}HdrS": f"a Linux kernel: {_LINUX.format('FILE')}",
    rb"MZ": "a PE file, such as a UEFI program: name the kernel's Multiboot build",
    rb"\x1f\x8b": _UNPACK.format("gzip"),
    rb"\xfd7zXZ\0": _UNPACK.format("xz"),
    rb"\x5d\0\0": _UNPACK.format("lzma"),
    rb"BZh[1-9]": _UNPACK.format("bzip2"),
    rb"\x28\xb5\x2f\xfd": _UNPACK.format("zstd"),
    rb"\x04\x22\x4d\x18|\x02\x21\x4c\x18": _UNPACK.format("lz4"),
    rb"PK\x03\x04": "a zip archive: unpack it, and name the kernel in it",
    rb".{257}ustar": "a tar archive: unpack it, and name the kernel in it",
    rb"07070[127]": "a cpio archive, such as an initrd: give it to its kernel with --module",
    rb"!<arch>\ndebian-binary": "a Debian package: unpack it with `dpkg-deb -x FILE FOLDER`, and "
                                "name the kernel in it",
    rb"\xed\xab\xee\xdb": "an RPM package: unpack it, and name the kernel in it",
    rb"!<arch>\n": "a static library: link the kernel first",
    rb"[\xce\xcf]\xfa\xed\xfe": "a Mach-O file: link the kernel as ELF, with a cross linker",
    rb".{32768}\x01CD001": _IMAGE.format("an ISO image"),
    rb"QFI\xfb|KDMV|vhdxfile|conectix": _IMAGE.format("a virtual machine's disk"),
    rb"(?!\x7fELF).{510}\x55\xaa": _IMAGE.format("a disk image or a boot sector"),
    rb"\x7fELF(?!.\x01.{12}[\x03\x3e]\0)": "an ELF file for another CPU: build the kernel for x86",
    rb"\x7fELF.{12}\x01\0": "an object file: link the kernel first",
}
# These hold only for a file that has no Multiboot header.
KINDS_WITHOUT_HEADER = {
    rb"\x7fELF.*Linux version \d": f"Linux's vmlinux: {_LINUX.format('TREE')}, from its built tree",
    rb"\x7fELF.{0,4096}(/ld-linux|/ld-musl|\x01\0\0\0GNU\0\0\0\0\0)":
        "a Linux program, with no Multiboot header: `pmuprobe exec -- FILE` runs it",
    rb"\x7fELF.*\x88\x8b\x4c\xdf\x30\xdd\xb1\xc7": f"a kernel for Limine's protocol, {_ADD_HEADER}",
    rb"\x7fELF.*\x12\0\0\0Xen\0": f"a kernel for the PVH protocol, {_ADD_HEADER}",
    rb"\x7fELF": f"an ELF file {_ADD_HEADER}",
    rb"[^\0]*\Z": "text: name the kernel that was built from it",
    rb"": f"data of no known kind, {_ADD_HEADER}",
}


def described(path: Path, data: bytes, kinds: dict[bytes, str]) -> str | None:
    return next((f"{path} is {kind.replace('FILE', shlex.quote(str(path)))}"
                 for mark, kind in kinds.items() if re.match(mark, data, re.S)), None)


def read_kernel(path: Path) -> bytes:
    """Returns the file's content, unpacked if it was gzipped."""
    try:
        if path.exists() and not path.is_file():
            raise UserError(f"{path} is {'a folder' if path.is_dir() else 'a pipe or a device'}: "
                            "name the kernel's file")
        with path.open("rb") as file:
            gzipped = file.peek(len(GZIP_MAGIC)).startswith(GZIP_MAGIC)
            data = (gzip.GzipFile(fileobj=file) if gzipped else file).read(SIZE_LIMIT + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise UserError(f"{path} is a cut or damaged gzip file: {error}") from error
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from error
    if len(data) > SIZE_LIMIT:
        raise UserError(described(path, data, KINDS) or
                        f"{path} {'unpacks to' if gzipped else 'has'} more than the limit of "
                        f"{SIZE_LIMIT // MIB} MiB")
    return data


def elf_in(path: Path, data: bytes) -> Elf | None:
    """Returns None for a flat kernel."""
    return parse_elf(path, data) if data.startswith((MAGIC_32, MAGIC_64)) else None
