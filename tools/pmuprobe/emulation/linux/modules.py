"""The modules that an emulated Linux loads, in the order that modprobe would."""
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass

from ...errors import UserError
from . import archives
from .kernel import Kernel
from .rebuilt import module_name

# These are rdmsr's driver, the PMUs that can be modules, and KVM. The key is True for AMD.
WANTED = {True: ("msr", "rapl", "amd_uncore", "kvm_amd"), False: ("msr", "rapl", "kvm_intel")}
FOR_HOST_FILES = ("fuse", "overlay")
# The emulator does not nest deeper.
PARAMETERS = {"kvm_amd": ["nested=0"], "kvm_intel": ["nested=0"]}

_DEPENDS = re.compile(rb"\0depends=([\w,-]*)\0")


@dataclass(frozen=True)
class Module:
    name: str
    content: bytes
    parameters: str


def _canonical(name: str) -> str:
    return name.replace("-", "_")


def settings(command_line: str) -> Iterator[tuple[str, str, str | None]]:
    """Yields each word's module, which may be empty, its parameter, and its value or None."""
    try:
        words = shlex.split(command_line)
    except ValueError as error:
        raise UserError(f"--append: {str(error).lower()}") from error
    for word in words:
        key, has_value, value = word.partition("=")
        module, _, parameter = _canonical(key).rpartition(".")
        yield module, parameter, value if has_value else None


def _parameters(name: str, command_line: str) -> str:
    """Linux leaves `module.parameter=value` on its command line to modprobe."""
    own = [parameter if value is None else f"{parameter}={value}"
           for module, parameter, value in settings(command_line) if module == name]
    return " ".join([*PARAMETERS.get(name, []), *own])


def in_order(kernel: Kernel, amd: bool, command_line: str,
             more: tuple[str, ...] = ()) -> list[Module]:
    """A module that the kernel has no file for is left out, as it may be built in."""
    files = {module_name(path): path for path in kernel.module_files}
    modules: list[Module] = []

    def add(name: str) -> None:
        if path := files.pop(name, None):
            content = archives.decompressed(path.read_bytes(), path)
            if depends := _DEPENDS.search(content):
                for needed in depends[1].decode().split(","):
                    add(_canonical(needed))
            modules.append(Module(name, content, _parameters(name, command_line)))

    for name in (*more, *WANTED[amd]):
        add(name)
    return modules
