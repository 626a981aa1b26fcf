"""A folder of rebuilt modules as --kernel: which Linux they are for, and where to look for that."""
import re
from collections import Counter
from pathlib import Path

from ...errors import UserError
from . import archives

_MODULE = re.compile(r"[\w-]+\.ko(\.(xz|zst|gz))?")
_VERMAGIC = re.compile(rb"vermagic=([!-~]+) ")


def module_name(path: Path) -> str:
    return path.name.partition(".")[0].replace("-", "_")


def modules_in(folder: Path) -> tuple[Path, ...]:
    found = tuple(sorted(path for path in folder.rglob("*.ko*") if _MODULE.fullmatch(path.name)))
    for name, count in Counter(map(module_name, found)).items():
        if count > 1:
            paths = " and ".join(str(path) for path in found if module_name(path) == name)
            raise UserError(f"--kernel {folder} has the module {name} more than once: {paths}")
    return found


def release_of(modules: tuple[Path, ...]) -> str:
    releases: dict[str, Path] = {}
    for path in modules:
        if not (vermagic := _VERMAGIC.search(archives.decompressed(path.read_bytes(), path))):
            raise UserError(f"--kernel: {path} is no module of Linux, as it has no vermagic")
        releases.setdefault(vermagic[1].decode(), path)
    if len(releases) > 1:
        raise UserError("--kernel: the modules must be for one Linux, but " + " and ".join(
            f"{path} is for {release}" for release, path in releases.items()))
    return next(iter(releases))


def kernels_to_try(folder: Path, release: str) -> list[Path]:
    """Returns the kernels in the folder, and then this machine's. Links are followed, since the
    other parts of a package lie beside the package itself."""
    beside = [path.resolve() for pattern in ("vmlinuz*", "*.deb")
              for path in sorted(folder.glob(pattern))]
    installed = [Path(f"/boot/vmlinuz-{release}"), Path(f"/lib/modules/{release}/vmlinuz")]
    return [*sorted(beside, key=lambda path: release not in path.name),
            *filter(Path.exists, installed)]
