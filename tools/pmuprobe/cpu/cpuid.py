"""The CPUID leaves of one core type."""
import struct
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

VENDOR = 0x0
FEATURES = 0x1
MONITOR = 0x5
POWER = 0x6
STRUCTURED = 0x7
PERFMON = 0xA
TOPOLOGY = 0xB
XSAVE = 0xD
TSC = 0x15
CORE_TYPE = 0x1A
LBR = 0x1C
PERFMON_EXTENDED = 0x23
HYPERVISOR = 0x4000_0000
EXTENDED = 0x8000_0000
EXTENDED_FEATURES = 0x8000_0001
BRAND = range(0x8000_0002, 0x8000_0005)
AMD_POWER = 0x8000_0007
ADDRESS_SIZES = 0x8000_0008
IBS = 0x8000_001B
AMD_TOPOLOGY = 0x8000_001E
AMD_PERFMON = 0x8000_0022
RANGE = 0xF000_0000

EFFICIENCY_CORE = 0x20
PERFORMANCE_CORE = 0x40


class Registers(NamedTuple):
    eax: int = 0
    ebx: int = 0
    ecx: int = 0
    edx: int = 0


class Flag(NamedTuple):
    leaf: int
    register: str
    bit: int
    subleaf: int = 0


FLAGS = {
    "dtes64": Flag(FEATURES, "ecx", 2),
    "monitor": Flag(FEATURES, "ecx", 3),
    "vmx": Flag(FEATURES, "ecx", 5),
    "pdcm": Flag(FEATURES, "ecx", 15),
    "x2apic": Flag(FEATURES, "ecx", 21),
    "tsc_deadline": Flag(FEATURES, "ecx", 24),
    "hypervisor": Flag(FEATURES, "ecx", 31),
    "ds": Flag(FEATURES, "edx", 21),
    "arat": Flag(POWER, "eax", 2),
    "aperfmperf": Flag(POWER, "ecx", 0),
    "hle": Flag(STRUCTURED, "ebx", 4),
    "rtm": Flag(STRUCTURED, "ebx", 11),
    "tsx_force_abort": Flag(STRUCTURED, "edx", 13),
    "hybrid": Flag(STRUCTURED, "edx", 15),
    "arch_lbr": Flag(STRUCTURED, "edx", 19),
    "arch_perfmon_ext": Flag(STRUCTURED, "eax", 8, subleaf=1),
    "svm": Flag(EXTENDED_FEATURES, "ecx", 2),
    "extapic": Flag(EXTENDED_FEATURES, "ecx", 3),
    "ibs": Flag(EXTENDED_FEATURES, "ecx", 10),
    "topoext": Flag(EXTENDED_FEATURES, "ecx", 22),
    "perfctr_core": Flag(EXTENDED_FEATURES, "ecx", 23),
    "perfctr_nb": Flag(EXTENDED_FEATURES, "ecx", 24),
    "perfctr_llc": Flag(EXTENDED_FEATURES, "ecx", 28),
    "long_mode": Flag(EXTENDED_FEATURES, "edx", 29),
    "invariant_tsc": Flag(AMD_POWER, "edx", 8),
    "rapl": Flag(AMD_POWER, "edx", 14),
    "irperf": Flag(ADDRESS_SIZES, "ebx", 1),
    "perfmon_v2": Flag(AMD_PERFMON, "eax", 0),
    "lbr_v2": Flag(AMD_PERFMON, "eax", 1),
    "lbr_freeze": Flag(AMD_PERFMON, "eax", 2),
}


def bits(value: int, high: int, low: int) -> int:
    return value >> low & (1 << high - low + 1) - 1


def words(text: str, count: int) -> tuple[int, ...]:
    return struct.unpack(f"<{count}I", text.encode().ljust(4 * count, b"\0"))


def text_of(*registers: int) -> str:
    return struct.pack(f"<{len(registers)}I", *registers).decode("latin-1").strip("\0")


@dataclass(frozen=True)
class Cpuid:
    leaves: Mapping[tuple[int, int], Registers]

    def read(self, leaf: int, subleaf: int = 0) -> Registers:
        """Returns zeros if the leaf is missing, or above the highest of its range."""
        highest = self.leaves.get((leaf & RANGE, 0), Registers()).eax
        return self.leaves.get((leaf, subleaf), Registers()) if leaf <= highest else Registers()

    def has(self, name: str) -> bool:
        flag = FLAGS[name]
        return bool(getattr(self.read(flag.leaf, flag.subleaf), flag.register) >> flag.bit & 1)

    def with_leaf(self, leaf: int, subleaf: int, registers: Registers) -> "Cpuid":
        return Cpuid({**self.leaves, (leaf, subleaf): registers})

    def with_flag(self, name: str) -> "Cpuid":
        flag = FLAGS[name]
        old = self.leaves.get((flag.leaf, flag.subleaf), Registers())
        new = old._replace(**{flag.register: getattr(old, flag.register) | 1 << flag.bit})
        return self.with_leaf(flag.leaf, flag.subleaf, new)

    @property
    def vendor(self) -> str:
        leaf = self.read(VENDOR)
        return text_of(leaf.ebx, leaf.edx, leaf.ecx)

    @property
    def brand(self) -> str:
        return text_of(*(word for leaf in BRAND for word in self.read(leaf))).strip()

    @property
    def family(self) -> int:
        signature = self.read(FEATURES).eax
        base = bits(signature, 11, 8)
        return base + (bits(signature, 27, 20) if base == 0xF else 0)

    @property
    def model(self) -> int:
        signature = self.read(FEATURES).eax
        return bits(signature, 7, 4) | (bits(signature, 19, 16) << 4 if self.family >= 6 else 0)

    @property
    def core_type(self) -> int:
        return bits(self.read(CORE_TYPE).eax, 31, 24)
