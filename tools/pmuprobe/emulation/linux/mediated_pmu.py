"""Checks for KVM's mediated vPMU, which Linux silently leaves off where it cannot work."""
import re
from collections.abc import Sequence

from ...cpu.cpuid import PERFMON, Cpuid, bits
from ...cpu.spec import AMD_VENDORS
from ...errors import UserError
from . import modules
from .kernel import Kernel

PARAMETER = "enable_mediated_pmu"
LEAST_INTEL_VERSION = 4
LEFT_OFF = ("KVM left it off, as it does unless it has that parameter and a PMU to give, with "
            f"PerfMonV2 or with Intel's version {LEAST_INTEL_VERSION} and full-width writes")

# Linux reads a boolean by its first letters, and a bare name as true.
_TRUE = re.compile("$|[1yte]|on", re.IGNORECASE)


def _switches(command_line: str, parameter: str) -> dict[str, bool]:
    """The last value that each module is given for a boolean parameter."""
    return {module: bool(_TRUE.match(value or "")) for module, name, value
            in modules.settings(command_line) if name == parameter}


def is_asked_for(command_line: str) -> bool:
    return any(_switches(command_line, PARAMETER).values())


def in_vain(reason: str) -> UserError:
    return UserError(f"--append: {PARAMETER} cannot take effect: {reason}")


def _obstacle(types: Sequence[Cpuid], kernel: Kernel, loaded: Sequence[modules.Module],
              command_line: str) -> str | None:
    """Returns the first condition of Linux's kvm_init_pmu_capability() that fails, if any."""
    cpuid = types[0]
    amd = cpuid.vendor in AMD_VENDORS
    module = "kvm_amd" if amd else "kvm_intel"
    version = bits(cpuid.read(PERFMON).eax, 7, 0)
    if not _switches(command_line, PARAMETER).get(module):
        return f"on this CPU it is {module}.{PARAMETER}=1"
    if not _switches(command_line, "enable_pmu").get("kvm", True):
        return "kvm.enable_pmu turns every vPMU off"
    if len(types) > 1:
        return "KVM gives no guest a PMU on a hybrid CPU"
    if amd and not cpuid.has("perfmon_v2"):
        return "it needs PerfMonV2, which this CPU lacks; --cpu zen4 has it"
    if not amd and version < LEAST_INTEL_VERSION:
        return (f"it needs version {LEAST_INTEL_VERSION} of Intel's PMU, and this CPU has "
                f"{version}; --cpu icelake will do")
    # If there is no such module, KVM may be built in.
    code = next((found.content for found in loaded if found.name == module), None)
    if PARAMETER.encode() not in (code or kernel.image.read_bytes()):
        return f"Linux {kernel.release} has no KVM with a mediated vPMU; give --kernel a newer one"
    return None


def check(types: Sequence[Cpuid], kernel: Kernel, loaded: Sequence[modules.Module],
          command_line: str) -> None:
    if is_asked_for(command_line) and (obstacle := _obstacle(types, kernel, loaded, command_line)):
        raise in_vain(obstacle)
