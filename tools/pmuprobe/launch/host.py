"""What the machine that runs QEMU has to offer a guest."""
import os
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from ..emulation.linux import mediated_pmu

ROOT = Path("/")
PMU_DEVICES = "sys/bus/event_source/devices"


@dataclass(frozen=True)
class Setting:
    files: tuple[str, ...]
    default: str = ""  # This is the value where none of the files exists.


# The keys are those of the `host` record. KVM resets a parameter that it cannot honour as it loads,
# so these files say what took effect.
SETTINGS = {
    "enable_pmu": Setting(("sys/module/kvm/parameters/enable_pmu",)),
    "nmi_watchdog": Setting(("proc/sys/kernel/nmi_watchdog",)),
    "mediated_pmu": Setting(tuple(f"sys/module/{module}/parameters/enable_mediated_pmu"
                                  for module in ("kvm_amd", "kvm_intel")), default="0"),
}


@dataclass(frozen=True)
class Host:
    cpu: str
    kernel: str
    virtualisation: bool
    pmu: bool
    hybrid: bool
    perfmon_v2: bool
    tsx: bool
    settings: Mapping[str, str]

    @property
    def hardware_obstacle(self) -> str | None:
        """Why no setting could give a guest counters here, or None."""
        if not self.virtualisation:
            return "this host has no hardware virtualisation (no vmx or svm in /proc/cpuinfo)"
        if not self.pmu:
            return "this host has no PMU to give to a guest"
        if self.hybrid:
            return "this host has a hybrid CPU, on which KVM gives guests no PMU"
        return None

    def boot_options(self, qemu_version: str) -> list[str]:
        """The labels that the kernel repeats in its `# host` record."""
        facts = {"cpu": self.cpu, "kernel": self.kernel, "qemu": qemu_version, **self.settings,
                 "hybrid": str(int(self.hybrid)), "perfmon_v2": "1" if self.perfmon_v2 else "",
                 "tsx": str(int(self.tsx))}
        return [f"host.{key}={quote(value, safe='')}" for key, value in facts.items() if value]


def pmu_label(guest_cpu: str, qemu_args: Sequence[str]) -> list[str]:
    """The label that says that QEMU was asked for a PMU. The user's own arguments may undo that."""
    model, *flags = guest_cpu.split(",")
    own = [flag for flag in flags if flag.lstrip("+-").partition("=")[0] == "pmu"]
    is_on = own == ["pmu=on"] if own else model in ("host", "max")
    return ["host.pmu_asked=1"] if is_on and not qemu_args else []


def _read(path: str) -> str:
    try:
        return (ROOT / path).read_text(errors="replace").strip()
    except OSError:
        return ""


def _value(setting: Setting) -> str:
    text = next(filter(None, map(_read, setting.files)), setting.default)
    return {"Y": "1", "N": "0"}.get(text, text)


def parse_cpuinfo(text: str) -> dict[str, str]:
    """What Linux says of the first CPU."""
    first_cpu = text.partition("\n\n")[0]
    pairs = (line.partition(":") for line in first_cpu.splitlines())
    return {key.strip(): value.strip() for key, _, value in pairs}


def inspect() -> Host:
    cpuinfo = parse_cpuinfo(_read("proc/cpuinfo"))
    flags = set(cpuinfo.get("flags", "").split())
    devices = {name for name in ("cpu", "cpu_core", "cpu_atom")
               if (ROOT / PMU_DEVICES / name).exists()}
    # No flag announces AMD's legacy counters, but every real AMD CPU has them.
    real_amd = "svm" in flags and "hypervisor" not in flags
    return Host(
        cpu=cpuinfo.get("model name", ""),
        kernel=os.uname().release,
        virtualisation=bool(flags & {"vmx", "svm"}),
        pmu=bool(devices or flags & {"arch_perfmon", "perfctr_core"} or real_amd),
        hybrid="cpu_atom" in devices or "hybrid_cpu" in flags,
        perfmon_v2="perfmon_v2" in flags,
        tsx=bool(flags & {"hle", "rtm"}),
        settings={key: _value(setting) for key, setting in SETTINGS.items()})


def asked_for_mediated_pmu_in_vain() -> bool:
    words = _read("proc/cmdline").split()
    return mediated_pmu.is_asked_for(shlex.join(words)) and _value(SETTINGS["mediated_pmu"]) == "0"


def refused_as_busy(qemus_messages: Sequence[str]) -> bool:
    """A mediated vPMU refuses the first vCPU with EBUSY while a perf event lacks exclude_guest."""
    return any(re.search("kvm_init_vcpu.*Device or resource busy", message)
               for message in qemus_messages)


def cure_for_busy(watchdog_off: str) -> str:
    return ("KVM's mediated vPMU (enable_mediated_pmu) starts no guest while the host has a perf "
            "event that counts in guests too. The NMI watchdog is one: turn it off with "
            f"`{watchdog_off}`. If it is off, stop whatever else counts on the host.")


def kvm_device_obstacle() -> str | None:
    device = ROOT / "dev/kvm"
    if not device.exists():
        return ("/dev/kvm is missing: load kvm_intel or kvm_amd, turn virtualisation on in the "
                "firmware's set-up, or pass the device to this container")
    if not os.access(device, os.R_OK | os.W_OK):
        return "you may not use /dev/kvm: join the group that owns it, usually kvm"
    return None
