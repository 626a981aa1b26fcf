"""Which platform runs a request, and QEMU's command line for it."""
import os
import shutil
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from .. import images, qemu
from ..cpu import builtin
from ..emulation import machine as emulator
from ..emulation.account.trace import tracing
from ..emulation.linux import kernel
from ..emulation.linux.initramfs import OWN_FOLDER
from ..emulation.linux.job import Job
from ..emulation.linux.machine import Machine
from ..emulation.linux.service import INPUT, OUTPUT
from ..emulation.machine import plugin
from ..errors import UserError, did_you_mean
from ..log.model import to_number
from ..paths import artifact
from . import emulated_kvm, host
from .disturb import Disturber
from .request import THROUGH_PERF, BootRequest
from .this_machine import PROGRAM

DEFAULT_CPU = {"kvm": "host", "tcg": "max", "emulated": "zen2", "emulated-kvm": "zen2",
               "linux": "host", "emulated-linux": "zen2"}
WITH_LINUX = ("emulated-kvm", "emulated-linux")
EMULATED = ("emulated", *WITH_LINUX)
WITH_KVM = ("kvm", "emulated-kvm")
ISO = "pmuprobe.iso"
MOST_XAPIC_CPUS = 255
BASE_MEMORY_MIB = 256
MEMORY_MIB_FOR_EACH_CPU = 2

# These are several times what a slow, loaded host needs. Emulated CPUs take turns; the others run
# at once.
START_SECONDS = 120
SECONDS_FOR_EFFORT = {"quick": 20, "normal": 60, "thorough": 600}
EMULATED_OVMF_SECONDS = 600
SLOWER_WITH_LINUX = SLOWER_WITHOUT_PLUGIN = 8
DISTURB_SECONDS = 120  # the kernel's default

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


@dataclass(frozen=True)
class Launch:
    command: list[str]  # The command's standard output is the log.
    linux: Machine | None = None
    disturber: Disturber | None = None
    tap: emulator.Tap | None = None

    @property
    def descriptors(self) -> tuple[int, ...]:
        if owner := self.linux or self.tap:
            return owner.descriptors
        return (self.disturber.commands, self.disturber.replies) if self.disturber else ()


def _check_linux_flags(request: BootRequest) -> None:
    for flag, value, platforms in (("--kernel", request.kernel, WITH_LINUX),
                                   ("--append", request.append, WITH_LINUX),
                                   ("--kernel-log", request.kernel_log, WITH_LINUX),
                                   ("--guest-cpu", request.guest_cpu, ("emulated-kvm",))):
        if value is not None and request.platform not in platforms:
            raise UserError(f"{flag} needs --platform {' or '.join(platforms)}")


def _check_perf_flags(request: BootRequest) -> None:
    """pmuprobe-linux is an ordinary program: nothing is booted for it but an emulated Linux."""
    here = request.platform == "linux"
    unfit = {"--firmware uefi": request.firmware == "uefi", "arguments after --": request.qemu_args,
             "--cpu": here and request.cpu, "--qemu": here and request.qemu,
             "measure": any(option.startswith("measure.") for option in request.options)}
    if flag := next((flag for flag, given in unfit.items() if given), None):
        raise UserError(f"{flag} cannot go with --platform {request.platform}")


def _emulator_only_flag(request: BootRequest) -> str | None:
    if request.faults:
        return "--fault"
    if request.trace:
        return "--trace"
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


def disturbance(request: BootRequest, kind: str) -> str:
    """What --disturb does, which `auto` leaves to the emulated host's vendor."""
    if kind != "auto":
        return kind
    if request.platform != "emulated-kvm":
        raise UserError("--disturb auto needs --platform emulated-kvm")
    return emulated_kvm.hardest_disturbance(request.cpu or DEFAULT_CPU[request.platform])


def _cpu_count(request: BootRequest, platform: str) -> int:
    host_cpus = min(len(os.sched_getaffinity(0)), MOST_XAPIC_CPUS)
    count = request.smp or (host_cpus if platform == "kvm" else 1)
    if platform == "linux":
        allowed = len(os.sched_getaffinity(0))
        count = request.smp or allowed
        if count > allowed:
            raise UserError(f"--smp {count} is more than the {allowed} that this process may use")
    if (to_number(request.option("smp") or "") or 0) > count:
        raise UserError(f"--set smp={request.option('smp')} asks for more CPUs than the machine's "
                        f"{count}; --smp sets how many it has")
    return count


def plan(request: BootRequest) -> Plan:
    _check_linux_flags(request)
    if request.platform in THROUGH_PERF:
        _check_perf_flags(request)
    platform, why = _choose(request) if request.platform == "auto" else (request.platform, None)
    if platform not in EMULATED and (flag := _emulator_only_flag(request)):
        raise UserError(f"{flag} needs the emulated PMU, and cannot go with --platform {platform}")
    if platform == "emulated" and request.firmware == "uefi":
        raise UserError("--firmware uefi needs --platform kvm, emulated-kvm or tcg: the emulated "
                        "PMU loads the kernel itself"
                        + (f", and was chosen because {why}" if why else ""))
    if request.disturb and platform not in WITH_KVM:
        raise UserError(f"--disturb needs --platform {' or '.join(WITH_KVM)}, and cannot go with "
                        f"{platform}" + (f", which was chosen because {why}" if why else ""))
    smp = _cpu_count(request, platform)
    effort = SECONDS_FOR_EFFORT.get(request.option("effort") or "", SECONDS_FOR_EFFORT["normal"])
    effort *= SLOWER_WITH_LINUX if platform in WITH_LINUX else 1
    if platform == "emulated" and plugin.slow_note(request.qemu):
        effort *= SLOWER_WITHOUT_PLUGIN
    timeout = START_SECONDS + (effort * smp if platform in EMULATED else 2 * effort + smp)
    if platform == "emulated-kvm" and request.firmware == "uefi":
        timeout += EMULATED_OVMF_SECONDS
    if request.option("disturb"):
        timeout += to_number(request.option("disturb_seconds") or "") or DISTURB_SECONDS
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


def _iso_arguments(request: BootRequest, accelerator: str, cpu: str, smp: int, options: list[str],
                   workdir: Path) -> list[str]:
    images.with_options(artifact(ISO), options, workdir / ISO)
    return [
        "-machine", "q35", "-accel", accelerator, "-cpu", cpu, "-smp", str(smp),
        "-m", str(BASE_MEMORY_MIB + MEMORY_MIB_FOR_EACH_CPU * smp),
        "-nodefaults", "-no-reboot", "-display", "none", "-serial", "stdio",
        "-device", "isa-debug-exit,iobase=0xf4,iosize=4",
        *_drive(workdir / ISO, "media=cdrom,readonly=on"),
        *(uefi_arguments(workdir) if request.firmware == "uefi" else []), *request.qemu_args]


def _unless_given(request: BootRequest, labels: list[str]) -> list[str]:
    return [label for label in labels if not request.option(label.partition("=")[0])]


def _in_emulated_kvm(request: BootRequest, chosen: Plan, program: str, options: list[str],
                     workdir: Path, stack: ExitStack) -> Launch:
    emulated_kvm.check_host(chosen.cpu)
    linux = kernel.find(request.kernel)
    guest_cpu = request.guest_cpu or emulated_kvm.default_guest_cpu(request.disturb)
    labels = [*emulated_kvm.host_labels(chosen.cpu, linux, qemu.version(program)),
              *host.pmu_label(guest_cpu, request.qemu_args)]
    inner = _iso_arguments(request, "kvm", guest_cpu, chosen.smp,
                           [*options, *_unless_given(request, labels), emulated_kvm.PLACEHOLDER],
                           workdir)
    guest = [program, *(word.replace(qemu.escaped(workdir), OWN_FOLDER) for word in inner)]
    disturber = Disturber(request.disturb, Path(OWN_FOLDER), stack) if request.disturb else None
    if disturber:
        guest = emulated_kvm.with_qmp_on_standard_streams(guest, disturber)
    command = emulated_kvm.with_settings_labelled(
        guest, workdir / ISO, [option.partition("=")[0] for option in options])
    machine = Machine(Job(command, linux, chosen.cpu, chosen.smp, request.faults, request.noise,
                          f"{emulated_kvm.LINUX_OPTIONS} {request.append or ''}",
                          emulated_kvm.files(program, inner, workdir),
                          own_files=tuple(sorted(workdir.iterdir())),
                          com1_is_nested=True, trace=request.trace, qemu=program), workdir, stack,
                      {INPUT: disturber.commands, OUTPUT: disturber.replies} if disturber else {})
    return Launch(machine.command, machine, disturber)


def _through_perf(request: BootRequest, chosen: Plan, workdir: Path, stack: ExitStack) -> Launch:
    command = (str(artifact(PROGRAM)), *request.options)
    if chosen.platform == "linux":
        limit = [f"smp={request.smp}"] if request.smp else []
        return Launch([*command, *_unless_given(request, limit)])
    machine = Machine(Job(command, kernel.find(request.kernel), chosen.cpu, chosen.smp,
                          request.faults, request.noise, request.append or "", (artifact(PROGRAM),),
                          trace=request.trace, qemu=request.qemu), workdir, stack, {OUTPUT: OUTPUT})
    return Launch(machine.command, machine)


def launch(request: BootRequest, chosen: Plan, workdir: Path, stack: ExitStack) -> Launch:
    if chosen.platform in THROUGH_PERF:
        return _through_perf(request, chosen, workdir, stack)
    program = qemu.find_program(request.qemu)
    options = [*request.options, *([] if request.option("end") else ["end=exit"])]
    if chosen.platform == "emulated":
        tap = stack.enter_context(tracing(request.trace, artifact("pmuprobe.elf")))
        return Launch([*emulator.prepare(emulator.Request(
            kernel=artifact("pmuprobe.elf"), cpu=chosen.cpu, smp=chosen.smp, faults=request.faults,
            noise=request.noise, options=tuple(options),
            measured_from=request.measured_from, tap=tap, qemu=program), workdir),
            *request.qemu_args], tap=tap)
    options.append(f"platform={chosen.platform}")
    if chosen.platform == "emulated-kvm":
        return _in_emulated_kvm(request, chosen, program, options, workdir, stack)
    if chosen.platform == "kvm":
        options += _unless_given(request, [*host.inspect().boot_options(qemu.version(program)),
                                           *host.pmu_label(chosen.cpu, request.qemu_args)])
    command = [program, *_iso_arguments(request, chosen.platform, chosen.cpu, chosen.smp, options,
                                        workdir)]
    if not request.disturb:
        return Launch(command)
    disturber = Disturber(request.disturb, workdir, stack)
    return Launch(disturber.wrapped(command, disturber.commands, disturber.replies),
                  disturber=disturber)
