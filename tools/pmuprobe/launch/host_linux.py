"""The `host_linux` record: what only the tool knows of the emulated Linux behind a log."""
import hashlib
import re
from collections.abc import Sequence

from ..decode.layout import registers
from ..emulation.linux.machine import Machine
from ..errors import UserError
from .request import BootRequest

DIGEST_DIGITS = 12


def _quoted(text: str) -> str:
    line = " ".join(text.split()).encode("ascii", "backslashreplace").decode()
    return '"' + line.replace("\\", "\\\\").replace('"', '\\"') + '"'


def _kvm_digest(linux: Machine) -> str:
    """If KVM is built in, the digest is that of the kernel's image."""
    code = [module.content for module in linux.modules if module.name.startswith("kvm")]
    digest = hashlib.sha256(b"".join(code) or linux.kernel.vmlinuz.read_bytes())
    return digest.hexdigest()[:DIGEST_DIGITS]


def kvm_error(qemu_messages: Sequence[str]) -> str | None:
    """QEMU's report that KVM failed it. An MSR counts only if it is the PMU's, since another may be
    one that the emulated machine lacks."""
    for message in qemu_messages:
        found = re.search("failed to [gs]et MSR (0x[0-9a-f]+).*|kvm run failed.*", message)
        if found and (not found[1] or any(int(found[1], 16) in register.addresses
                                          for register in registers().values())):
            return found[0]
    return None


def record(request: BootRequest, linux: Machine, failure: dict[str, str | None]) -> str | None:
    fields = {"append": request.append, "rebuilt": ",".join(linux.rebuilt_modules()),
              "kvm_sha256": _kvm_digest(linux) if request.platform == "emulated-kvm" else None,
              **failure}
    given = [f"{key}={_quoted(text)}" for key, text in fields.items() if text]
    return " ".join(["# host_linux", *given]) if given else None


def check_modules_loaded(linux: Machine) -> None:
    """A refused module is an error: with the same code built in, the run would otherwise pass for a
    test of the rebuilt module."""
    for refusal in linux.results().refused_modules:
        if refusal.partition(":")[0] in linux.rebuilt_modules():
            raise UserError(f"Linux {linux.kernel.release} could not load the rebuilt module "
                            f"{refusal}, so this run did not test it; --kernel-log may say why")
