"""What PEBS and LBR a core has. CPUID says little of them, so most of it goes by the model."""
from typing import NamedTuple

from . import cpuid as leaf
from .cpuid import Cpuid, bits

ADAPTIVE_PEBS = 4
ARCHITECTURAL_LBR = 0x3F
MOST_LBR_ENTRIES = 32
FIRST, FIRST_FOUR, ALL = 0b1, 0b1111, 2**64 - 1


class Pebs(NamedTuple):
    format: int
    counters: int


class Lbr(NamedTuple):
    format: int
    depth: int
    freezes: bool = True


# Models of family 6, as Linux's intel_pmu_init() groups them.
GENERATIONS = [
    ({0x0F, 0x16, 0x17, 0x1D}, Pebs(0, FIRST), Lbr(2, 4)),  # Core 2
    ({0x1C, 0x26, 0x27, 0x35, 0x36}, Pebs(0, FIRST), Lbr(2, 8)),  # Bonnell
    ({0x1A, 0x1E, 0x1F, 0x2E, 0x25, 0x2C, 0x2F, 0x2A, 0x2D, 0x3A, 0x3E},  # Nehalem to Ivy Bridge
     Pebs(1, FIRST_FOUR), Lbr(3, 16)),
    ({0x3C, 0x3F, 0x45, 0x46, 0x3D, 0x47, 0x4F, 0x56},  # Haswell, Broadwell
     Pebs(2, FIRST_FOUR), Lbr(4, 16)),
    ({0x37, 0x4A, 0x4C, 0x4D, 0x5A, 0x75}, Pebs(2, FIRST), Lbr(3, 8)),  # Silvermont
    ({0x4E, 0x5E, 0x55, 0x8E, 0x9E, 0xA5, 0xA6}, Pebs(3, FIRST_FOUR), Lbr(5, 32)),  # Skylake
    ({0x5C, 0x5F}, Pebs(3, FIRST), Lbr(6, 32)),  # Goldmont
    ({0x7A}, Pebs(3, FIRST_FOUR), Lbr(7, 32)),  # Goldmont Plus
    ({0x86, 0x96, 0x9C}, Pebs(4, ALL), Lbr(7, 32)),  # Tremont
    ({0x6A, 0x6C, 0x7D, 0x7E, 0x8C, 0x8D, 0xA7}, Pebs(4, ALL), Lbr(5, 32)),  # Ice Lake
]


def _by_model(cpuid: Cpuid) -> tuple[Pebs | None, Lbr | None]:
    for models, pebs, lbr in GENERATIONS:
        if cpuid.family == 6 and cpuid.model in models:
            return pebs, lbr
    version = bits(cpuid.read(leaf.PERFMON).eax, 7, 0)
    if version < 5 and not cpuid.has("hypervisor"):
        return None, None
    return Pebs(6 if version >= 6 else 5 if cpuid.has("arch_perfmon_ext") else 4, ALL), None


def intel_records(cpuid: Cpuid) -> tuple[Pebs | None, Lbr | None]:
    if not cpuid.has("pdcm"):
        return None, None
    pebs, lbr = _by_model(cpuid)
    depth = 8 * bits(cpuid.read(leaf.LBR).eax, 3, 0).bit_length()
    if cpuid.has("arch_lbr") and depth:
        lbr = Lbr(ARCHITECTURAL_LBR, depth)
    elif cpuid.has("hypervisor") and not cpuid.has("ds"):
        # CPUID has no bit for the LBR, and a hypervisor that hides PEBS likely hides both.
        lbr = None
    return pebs if cpuid.has("ds") and cpuid.has("dtes64") else None, lbr


def amd_lbr(cpuid: Cpuid) -> Lbr:
    depth = min(bits(cpuid.read(leaf.AMD_PERFMON).ebx, 9, 4), MOST_LBR_ENTRIES)
    return Lbr(0, depth * cpuid.has("lbr_v2"), cpuid.has("lbr_freeze"))
