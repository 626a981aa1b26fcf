"""The options of every command that boots the kernel, checked before anything starts."""
import argparse
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from .. import catalog
from ..errors import UserError, did_you_mean
from ..outputs import Kind, guard

MAX_CPUS = 1024
MAX_SEED = (1 << 64) - 1
MAX_TIMEOUT = 1_000_000
# These run pmuprobe-linux instead of the kernel.
THROUGH_PERF = ("linux", "emulated-linux")

_OPTION = re.compile(r"[a-z0-9_.]+=[!-~]+")
_FIRST_SERIAL_PORT = ("auto", "com1", "0x3f8")


@dataclass(frozen=True)
class BootRequest:
    """None stands for whatever the user left to the platform."""

    platform: str = "auto"
    cpu: str | None = None
    smp: int | None = None
    firmware: str = "bios"
    options: tuple[str, ...] = ()
    faults: tuple[str, ...] = ()
    noise: int | None = None
    log: str | None = None
    qemu: str | None = None
    timeout: float | None = None
    qemu_args: tuple[str, ...] = ()
    measured_from: int = 0  # User code starts here, as in emulator.Request; 0 means none.
    trace: str | None = None
    kernel: str | None = None
    append: str | None = None
    kernel_log: str | None = None
    guest_cpu: str | None = None
    disturb: str | None = None  # We do this to the guest, and `options` make the guest wait for it.

    def option(self, key: str) -> str | None:
        pairs = (option.partition("=") for option in self.options)
        return next((value for name, _, value in pairs if name == key), None)


def whole_number(least: int, most: int) -> Callable[[str], int]:
    def convert(text: str) -> int:
        if not re.fullmatch("[0-9]{1,20}", text) or not least <= int(text) <= most:
            raise argparse.ArgumentTypeError(f"{text!r} is not a number from {least} to {most}")
        return int(text)
    return convert


seed = whole_number(0, MAX_SEED)


def seconds(text: str) -> float:
    if not 0 < float(text) <= MAX_TIMEOUT:
        raise argparse.ArgumentTypeError(f"{text!r} is not above 0 and at most {MAX_TIMEOUT}")
    return float(text)


def add_emulator_arguments(parser: argparse.ArgumentParser) -> None:
    """Adds the options of a command that runs only on the emulated PMU."""
    parser.add_argument("--cpu", metavar="NAME|DUMP", default="skylake",
                        help="a built-in CPU or the output of `cpuid -r` (default: %(default)s)")
    parser.add_argument("--smp", metavar="N", type=int, default=1, help="number of CPUs")
    parser.add_argument("--fault", metavar="NAME", action="append", default=[],
                        help="inject a fault; may be repeated")
    parser.add_argument("--noise", metavar="SEED", type=seed,
                        help="add the skid and harmless traits of real hardware")
    parser.add_argument("--qemu", metavar="PATH", help="the QEMU to use")
    add_trace_argument(parser)


def add_trace_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--trace", metavar="FILE",
                        help="list each access to the emulated PMU, each overflow and each PMI")


def add_linux_arguments(add: Callable[..., object]) -> None:
    add("--kernel", metavar="K",
        help="the emulated Linux: a vmlinuz, a .deb, a built tree or a folder of rebuilt modules "
             "(default: the distribution's)")
    add("--append", metavar="TEXT",
        help="more for its command line, such as nmi_watchdog=0 or kvm.enable_pmu=0")
    add("--kernel-log", metavar="FILE", help="save its messages")


def add_arguments(parser: argparse.ArgumentParser,
                  log_flags: Iterable[str] = ("-o", "--output"), through_perf: bool = True) -> None:
    add = parser.add_argument_group("the machine (arguments after -- go to QEMU)").add_argument
    add("--platform", choices=("auto", "kvm", "emulated", "emulated-kvm", "tcg", *THROUGH_PERF),
        default="auto", metavar=None if through_perf else "{auto,kvm,emulated,emulated-kvm,tcg}",
        help="auto takes KVM if this host has a PMU to give, and else the emulated PMU; "
             "emulated-kvm is a real Linux's KVM on the emulated PMU"
             + "; linux tests this machine through perf, with no reboot, and emulated-linux does "
               "that on the emulated PMU" * through_perf)
    add("--cpu", metavar="NAME|DUMP",
        help="emulated: one of `list cpus`, or a `cpuid -r` dump; kvm and tcg: QEMU's -cpu")
    add("--guest-cpu", metavar="MODEL",
        help="emulated-kvm: QEMU's -cpu (default: host,migratable=no)")
    add_linux_arguments(add)
    add("--smp", metavar="N", type=whole_number(1, MAX_CPUS),
        help="number of CPUs (default: the host's under kvm, 2 for `run` on emulated-kvm, else 1)")
    add("--firmware", choices=("bios", "uefi"), default="bios",
        help="uefi needs a platform with firmware")
    add("--only", metavar="GLOB", action="append", default=[],
        help="run only these of `list checks`; repeat it or use commas")
    add("--skip", metavar="GLOB", action="append", default=[], help="leave these checks out")
    add("--set", metavar="KEY=VALUE", action="append", default=[],
        help="a boot option, such as period=50000 or effort=quick")
    add("--fault", metavar="NAME", action="append", default=[],
        help="inject one of `list faults` into the emulated PMU")
    add("--noise", metavar="SEED", type=seed,
        help="give the emulated PMU the skid and jitter of a healthy real one")
    add(*log_flags, dest="output", metavar="LOG", help="save the log")
    add("--qemu", metavar="PATH", help="the QEMU to use")
    add("--timeout", metavar="SECONDS", type=seconds,
        help="give up after this long (default: grows with the CPUs and the effort)")


def disturbed(request: BootRequest, kind: str) -> BootRequest:
    if request.option("disturb"):
        raise UserError("--disturb sets the boot option disturb itself: give one of them")
    return replace(request, disturb=kind, options=(*request.options, f"disturb={kind}"))


def _check_settings(settings: list[str]) -> None:
    seen = set()
    for setting in settings:
        key, _, value = setting.partition("=")
        if not _OPTION.fullmatch(setting):
            raise UserError(f"--set {setting}: expected key=value, in ASCII and with no spaces")
        if key in seen:
            raise UserError(f"--set {setting}: {key} is given twice")
        if key == "platform":
            raise UserError(f"--set {setting}: the log names the platform that it ran on; "
                            "choose one with --platform")
        if key == "serial" and value.lower() not in _FIRST_SERIAL_PORT:
            raise UserError(f"--set {setting}: the log is read from the guest's COM1, so serial "
                            f"must be one of {', '.join(_FIRST_SERIAL_PORT)} here")
        seen.add(key)


def _selection(key: str, arguments: list[str], args: argparse.Namespace) -> list[str]:
    """The boot option for --only or --skip."""
    if not arguments:
        return []
    if any(setting.startswith(f"{key}=") for setting in args.set):
        raise UserError(f"--{key} and --set {key}=... say the same thing: give one of them")
    of_linux = args.platform in THROUGH_PERF
    names = [check.name for check in catalog.checks(of_linux)]
    globs = [glob.strip() for argument in arguments for glob in argument.split(",")]
    for glob in globs:
        if not any(fnmatchcase(name, glob) for name in names):
            raise UserError(f"--{key} {glob!r} matches no check{did_you_mean(glob, names)}; "
                            f"`pmuprobe list {'linux-' * of_linux}checks` names them")
    return [f"{key}={','.join(globs)}"]


def from_arguments(args: argparse.Namespace, outputs: Mapping[str, str | None] = {},
                   inputs: Iterable[str | None] = ()) -> BootRequest:
    """Builds the request, and guards -o together with the command's own outputs and inputs."""
    settings = [*args.set, *_selection("only", args.only, args),
                *_selection("skip", args.skip, args)]
    _check_settings(settings)
    for flag, name in (("--cpu", args.cpu), ("--guest-cpu", args.guest_cpu)):
        if name in ("", "-"):
            raise UserError(f"{flag} needs a name, not {name!r}")
    guard({"-o": args.output, "--kernel-log": args.kernel_log, **outputs},
          [args.cpu, args.qemu, args.kernel, *inputs], {"-o": Kind.LOG})
    return BootRequest(args.platform, args.cpu, args.smp, args.firmware, tuple(settings),
                       tuple(args.fault), args.noise, args.output, args.qemu, args.timeout,
                       tuple(args.qemu_args), kernel=args.kernel, append=args.append,
                       kernel_log=args.kernel_log, guest_cpu=args.guest_cpu)
