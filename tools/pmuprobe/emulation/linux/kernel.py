"""The kernel that --kernel names, unpacked on the host, which saves the emulator seconds."""
import json
import re
import struct
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from ...errors import UserError
from ...text import MIB
from ..machine.elf import read_elf
from ..machine.linux_boot import INITRAMFS, SETUP_HEADER_END
from . import archives, cache, distribution, rebuilt

SIZE_LIMIT = 512 * MIB
IN_TREE = "arch/x86/boot/bzImage"
DEB_MAGIC, ELF_MAGIC, GZIP_MAGIC = b"!<arch>\ndebian-binary", b"\x7fELF", b"\x1f\x8b"

# The setup header (Documentation/arch/x86/boot.rst).
SECTOR = 512
SETUP_SECTORS, MAGIC, VERSION_STRING, LOAD_FLAGS_64, PAYLOAD = 0x1F1, 0x202, 0x20E, 0x236, 0x248
HEADER_MAGIC, FIRST_64_BIT_PROTOCOL = b"HdrS", 0x20C
SETUP_LIMIT = 64 * SECTOR

# Of a package's thousands of modules, only these folders hold what modules.py loads.
_USED_FILE = re.compile(r"/vmlinuz[^/]*$|/kernel/(arch/x86|virt|drivers/crypto/ccp|"
                        r"drivers/char/hw_random|crypto|lib|fs/fuse|fs/overlayfs)/.*\.ko(\.\w+)?$")
_PART = re.compile(r"linux-(?:image|binary|modules)(?:-unsigned)?-([0-9][^_]*?)"
                   r"(?:-unsigned)?(_[^_]+_[^_]+)\.deb")


@dataclass(frozen=True)
class Kernel:
    vmlinuz: Path
    release: str
    setup: bytes
    image: Path
    address: int
    entry: int
    module_files: tuple[Path, ...]  # Of two files with one name, the later counts.
    rebuilt_files: tuple[Path, ...] = ()


def _check_header(path: Path, setup: bytes) -> None:
    if setup.startswith(ELF_MAGIC):
        raise UserError(f"--kernel {path} is an ELF file: name its tree, or the tree's {IN_TREE}")
    if len(setup) < SETUP_HEADER_END or not setup.startswith(HEADER_MAGIC, MAGIC):
        raise UserError(f"--kernel {path} is no x86 vmlinuz, no .deb and no built Linux tree")
    (protocol,) = struct.unpack_from("<H", setup, MAGIC + len(HEADER_MAGIC))
    if protocol < FIRST_64_BIT_PROTOCOL or not setup[LOAD_FLAGS_64] & 1:
        raise UserError(f"--kernel {path} is not a 64-bit Linux, 3.8 or later")


def _release(setup: bytes) -> str:
    (offset,) = struct.unpack_from("<H", setup, VERSION_STRING)
    return re.split(rb"[\0 ]", setup[SECTOR + offset:])[0].decode(errors="replace")


def _unpack_image(path: Path, folder: Path) -> None:
    data = path.read_bytes()
    offset, size = struct.unpack_from("<II", data, PAYLOAD)
    payload = data[(data[SETUP_SECTORS] + 1) * SECTOR + offset:][:size]
    if len(payload) < size:
        raise UserError(f"--kernel {path} is cut short")
    # The build appends the unpacked size to every format but gzip, which ends with it anyway.
    compressed = payload if payload.startswith(GZIP_MAGIC) else payload[:-4]
    unpacked = archives.decompressed(compressed, path)
    if not unpacked.startswith(ELF_MAGIC):
        raise UserError(f"--kernel {path} is damaged, or compressed in a way that is unknown here")
    (folder / "image").write_bytes(unpacked)
    elf = read_elf(folder / "image")
    if not elf.segments or any(not MIB <= segment.address < INITRAMFS // 2
                               for segment in elf.segments):
        raise UserError(f"--kernel {path} must load between 1 MiB and {INITRAMFS // 2 // MIB} MiB")
    address, image = elf.flat()
    (folder / "image").write_bytes(image)
    (folder / "addresses").write_text(json.dumps([address, elf.entry]))


def _start_of(path: Path) -> bytes:
    try:
        if not path.is_file() and path.exists():
            raise UserError(f"--kernel {path} is not a regular file")
        if path.stat().st_size > SIZE_LIMIT:
            raise UserError(f"--kernel {path} is larger than the limit of {SIZE_LIMIT // MIB} MiB")
        with path.open("rb") as file:
            return file.read(SETUP_LIMIT)
    except OSError as error:
        raise UserError(f"--kernel {path}: {error.strerror}") from error


def _kernel(path: Path, module_files: Iterable[Path]) -> Kernel:
    setup = _start_of(path)
    _check_header(path, setup)
    folder = cache.made_from(path, lambda folder: _unpack_image(path, folder))
    address, entry = json.loads((folder / "addresses").read_text())
    return Kernel(path, _release(setup), setup, folder / "image", address, entry,
                  tuple(module_files))


def _unpack_packages(packages: Iterable[Path], folder: Path) -> None:
    for package in packages:
        for name, content in archives.package_files(package, _USED_FILE.search):
            (folder / re.sub("^vmlinuz.*", "vmlinuz", Path(name).name)).write_bytes(content)


def _unpacked(package: Path) -> Path:
    return cache.made_from(package, lambda folder: _unpack_packages([package], folder))


def _other_parts(package: Path) -> list[Path]:
    """The packages beside this one that belong to the same build of a kernel."""
    build = _PART.fullmatch(package.name)
    return [path for path in sorted(package.parent.iterdir()) if build and path != package
            and (part := _PART.fullmatch(path.name)) and part.groups() == build.groups()]


def _from_package(package: Path) -> Kernel:
    """Debian from Linux 6.19 on, and Ubuntu, have the vmlinuz and the modules in two packages."""
    def first(pattern: str) -> list[Path]:
        folders = map(_unpacked, [package, *_other_parts(package)])
        return next(filter(None, (sorted(folder.glob(pattern)) for folder in folders)), [])

    if not (images := first("vmlinuz")):
        raise UserError(f"--kernel {package} holds no vmlinuz. Put the package that does, "
                        "linux-binary-RELEASE or linux-image-RELEASE, into the same folder; "
                        "`apt-cache depends` names it")
    return _kernel(images[0], first("*.ko*"))


def _download(folder: Path) -> None:
    packages = distribution.download(folder)
    _unpack_packages(packages, folder)
    for package in packages:
        package.unlink()


def _from_tree(tree: Path) -> Kernel:
    order = tree / "modules.order"
    listed = [(tree / name).with_suffix(".ko") for name in order.read_text().split()
              ] if order.exists() else []
    return _kernel(tree / IN_TREE, filter(Path.exists, listed))


def _installed_modules(vmlinuz: Path, release: str) -> list[Path]:
    """Looks beside the vmlinuz, as in an unpacked package, and then among this machine's."""
    places = [root / lib / release for root in (vmlinuz.parent.parent, Path("/"))
              for lib in ("lib/modules", "usr/lib/modules")]
    if vmlinuz.parent.name == release:
        places.insert(0, vmlinuz.parent)
    return next((sorted(place.rglob("*.ko*")) for place in places if place.is_dir()), [])


def _with_rebuilt_modules(folder: Path) -> Kernel:
    """Returns the kernel that the folder's modules were built for, with them replacing its own."""
    if not (modules := rebuilt.modules_in(folder)):
        raise UserError(f"--kernel {folder} has no {IN_TREE}: build the kernel first. Nor is it a "
                        "folder of rebuilt modules, as it has no .ko file")
    release, others = rebuilt.release_of(modules), []
    for name in (*map(str, rebuilt.kernels_to_try(folder, release)), None):
        try:
            base = find(name)
        except UserError as error:
            others.append(str(error).removeprefix("--kernel "))
            continue
        if base.release == release:
            return replace(base, module_files=(*base.module_files, *modules), rebuilt_files=modules)
        others.append(f"{name or 'The default kernel'} is {base.release}")
    raise UserError("\n".join([
        f"--kernel {folder} has modules for Linux {release}, and that kernel was not found. Put "
        "its .deb or its vmlinuz, or a link to one, into the folder.", *others]))


def find(name: str | None) -> Kernel:
    """With no name, returns the distribution's kernel."""
    if name is None:
        folder = cache.entry("default", "", _download)
        return _kernel(folder / "vmlinuz", sorted(folder.glob("*.ko*")))
    if not name:
        raise UserError("--kernel needs the name of a vmlinuz, a .deb or a built Linux tree")
    path = Path(name)
    if path.is_dir():
        return _from_tree(path) if (path / IN_TREE).is_file() else _with_rebuilt_modules(path)
    start = _start_of(path)
    if start.startswith(DEB_MAGIC):
        return _from_package(path)
    _check_header(path, start)
    real = path.resolve()
    if real.match(IN_TREE):
        return _from_tree(real.parents[IN_TREE.count("/")])
    return _kernel(path, _installed_modules(real, _release(start)))
