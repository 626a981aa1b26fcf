"""Which platform runs a request, and QEMU's command line for it."""
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from .. import emulator, images
from ..emulator import builtin
from ..errors import UserError, did_you_mean
from ..log.model import to_number
from ..paths import artifact
from . import host, qemu
from .request import BootRequest

DEFAULT_CPU = {"kvm": "host", "tcg": "max", "emulated": "zen2"}
MOST_XAPIC_CPUS = 255
BASE_MEMORY_MIB = 256
MEMORY_MIB_FOR_EACH_CPU = 2

# Several times what a slow, loaded host needs. Emulated CPUs take turns; the others run at once.
START_SECONDS = 120
SECONDS_FOR_EFFORT = {"quick": 20, "normal": 60, "thorough": 600}

# Code and variable store, as Debian, Fedora and Arch install them.
OVMF_FILES = (
    ("usr/share/OVMF/OVMF_CODE_4M.fd", "usr/share/OVMF/OVMF_VARS_4M.fd"),
    ("usr/share/OVMF/OVMF_CODE.fd", "usr/share/OVMF/OVMF_VARS.fd"),
    ("usr/share/edk2/ovmf/OVMF_CODE.fd", "usr/share/edk2/ovmf/OVMF_VARS.fd"),
    ("usr/share/edk2/x64/OVMF_CODE.4m.fd", "usr/share/edk2/x64/OVMF_VARS.4m.fd"),
    ("usr/share/edk2/x64/OVMF_CODE.fd", "usr/share/edk2/x64/OVMF_VARS.fd"),
)


@dataclass(frozen=True)
class Plan:
    platform: str
    why: str | None
    cpu: str
    smp: int
    timeout: float


def _emulator_only_flag(request: BootRequest) -> str | None:
    if request.faults:
        return "--fault"
    return "--noise" if request.noise is not None else None


def _choose(request: BootRequest) -> tuple[str, str]:
    """Looks at the hardware alone: a broken KVM must fail, not turn into an emulated pass."""
    if flag := _emulator_only_flag(request):
        return "emulated", f"{flag} needs it"
    if request.cpu and (request.cpu in builtin.names() or os.path.isfile(request.cpu)):
        return "emulated", f"--cpu {request.cpu} needs it"
    if obstacle := host.inspect().hardware_obstacle:
        if request.cpu:
            raise UserError(
                f"--cpu {request.cpu} is no file, and none of `pmuprobe list cpus`"
                f"{did_you_mean(request.cpu, builtin.names())}. One of QEMU's own models "
                f"needs --platform tcg or kvm, as {obstacle}")
        return "emulated", obstacle
    return "kvm", "this host has hardware virtualisation and a PMU"


def _cpu_count(request: BootRequest, platform: str) -> int:
    host_cpus = min(len(os.sched_getaffinity(0)), MOST_XAPIC_CPUS)
    count = request.smp or (host_cpus if platform == "kvm" else 1)
    if (to_number(request.option("smp") or "") or 0) > count:
        raise UserError(f"--set smp={request.option('smp')} asks for more CPUs than the machine's "
                        f"{count}; --smp sets how many it has")
    return count


def plan(request: BootRequest) -> Plan:
    platform, why = _choose(request) if request.platform == "auto" else (request.platform, None)
    if platform != "emulated" and (flag := _emulator_only_flag(request)):
        raise UserError(f"{flag} needs the emulated PMU, and cannot go with --platform {platform}")
    if platform == "emulated" and request.firmware == "uefi":
        raise UserError("--firmware uefi needs --platform kvm or tcg: the emulated PMU loads the "
                        "kernel itself" + (f", and was chosen because {why}" if why else ""))
    smp = _cpu_count(request, platform)
    effort = SECONDS_FOR_EFFORT.get(request.option("effort") or "", SECONDS_FOR_EFFORT["normal"])
    timeout = START_SECONDS + (effort * smp if platform == "emulated" else 2 * effort + smp)
    return Plan(platform, why, request.cpu or DEFAULT_CPU[platform], smp,
                request.timeout or timeout)


def _drive(path: Path, properties: str) -> list[str]:
    return ["-drive", f"file={qemu.escaped(path)},format=raw,{properties}"]


def uefi_arguments(workdir: Path) -> list[str]:
    for code, variables in OVMF_FILES:
        if (host.ROOT / code).exists() and (host.ROOT / variables).exists():
            scratch = shutil.copyfile(host.ROOT / variables, workdir / "variables.fd")
            return _drive(host.ROOT / code, "if=pflash,readonly=on") + _drive(scratch, "if=pflash")
    raise UserError("--firmware uefi needs OVMF: install ovmf (Debian) or edk2-ovmf (Fedora, Arch)")


def _iso_arguments(request: BootRequest, chosen: Plan, options: list[str],
                   workdir: Path) -> list[str]:
    image = workdir / "pmuprobe.iso"
    images.with_options(artifact("pmuprobe.iso"), options, image)
    return [
        "-machine", "q35", "-accel", chosen.platform, "-cpu", chosen.cpu, "-smp", str(chosen.smp),
        "-m", str(BASE_MEMORY_MIB + MEMORY_MIB_FOR_EACH_CPU * chosen.smp),
        "-nodefaults", "-no-reboot", "-display", "none", "-serial", "stdio",
        "-device", "isa-debug-exit,iobase=0xf4,iosize=4",
        *_drive(image, "media=cdrom,readonly=on"),
        *(uefi_arguments(workdir) if request.firmware == "uefi" else [])]


def command(request: BootRequest, chosen: Plan, workdir: Path) -> list[str]:
    """QEMU's whole command line. The guest's COM1 is its standard output."""
    program = qemu.find_program(request.qemu)
    options = [*request.options, *([] if request.option("end") else ["end=exit"])]
    if chosen.platform == "emulated":
        arguments = emulator.prepare(emulator.Request(
            kernel=artifact("pmuprobe.elf"), cpu=chosen.cpu, smp=chosen.smp, faults=request.faults,
            noise=request.noise, options=tuple(options),
            trace=request.trace), workdir)
    else:
        options.append(f"platform={chosen.platform}")
        if chosen.platform == "kvm":
            facts = host.inspect().boot_options(qemu.version(program))
            options += [fact for fact in facts if not request.option(fact.partition("=")[0])]
        arguments = _iso_arguments(request, chosen, options, workdir)
    return [program, *arguments, *request.qemu_args]
