"""The built-in CPUs. Each file in cpus/ states a CPU's facts, and this turns them into CPUID."""
from pathlib import Path
from typing import Any

from . import cpuid as leaf
from .cpuid import Cpuid, Registers, words

DIRECTORY = Path(__file__).parent / "cpus"

# What every x86-64 CPU with SSE3 has, in leaves 1 and 0x80000001.
BASE_ECX, BASE_EDX = 0x2001, 0x178B_FBFF
BASE_EXTENDED_ECX, BASE_EXTENDED_EDX = 0x1, 0x2C10_0800
# A model's later instructions: in ECX of leaf 1, in EBX of leaf 7 and in ECX of leaf 0x80000001.
INSTRUCTIONS = {
    "popcnt": (0x80_0000, 0, 0x60),  # and LZCNT, SSE4A
    "sse4": (0x298_0202, 0, 0),  # SSSE3, SSE4.1, SSE4.2, POPCNT, AES, PCLMULQDQ
    "avx2": (0x36D8_1202, 0x128, 0x20),  # sse4, FMA, MOVBE, XSAVE, AVX, F16C; BMI, AVX2; LZCNT
}
XSAVE_COMPONENTS, XSAVEOPT = 0b111, 1
CLFLUSH_64_BYTES = 8 << 8
MONITOR_LEAF = Registers(64, 64, 0b11, 0x10)  # line sizes; IF=0 wake-up; C1
LBR_LEAF = Registers(0b1011, 0b111, 0b111)  # depths 8, 16 and 32; all filters; all of LBR_INFO
ADDRESS_BITS = 48 << 8 | 40
SMT_SHIFT, PACKAGE_SHIFT = 1, 7
SMT_LEVEL, CORE_LEVEL = 1 << 8, 2 << 8
ANY_THREAD_DEPRECATED = 1 << 15
PERFMON_SUBLEAVES = 0b1011
CORE_TYPES = {"performance": leaf.PERFORMANCE_CORE, "efficiency": leaf.EFFICIENCY_CORE}

Facts = dict[str, Any]
Leaves = dict[tuple[int, int], Registers]


def _facts(name: str) -> Facts:
    import tomllib

    return tomllib.loads((DIRECTORY / f"{name}.toml").read_text())


def names() -> list[str]:
    return sorted(path.stem for path in DIRECTORY.glob("*.toml"))


def cpu_names() -> dict[str, str]:
    return {name: _facts(name)["description"] for name in names()}


def _signature(facts: Facts) -> int:
    family, model, stepping = (int(facts[key]) for key in ("family", "model", "stepping"))
    base = min(family, 0xF)
    return (family - base) << 20 | model >> 4 << 16 | base << 8 | model % 16 << 4 | stepping


def _common_leaves(facts: Facts) -> Leaves:
    ebx, edx, ecx = words(facts["vendor"], 3)
    brand = words(facts["brand"], 12)
    features, structured, extended = INSTRUCTIONS[facts["instructions"]]
    return {
        (leaf.VENDOR, 0): Registers(facts["highest_leaf"], ebx, ecx, edx),
        (leaf.FEATURES, 0): Registers(_signature(facts), 1 << PACKAGE_SHIFT + 16 | CLFLUSH_64_BYTES,
                                      BASE_ECX | features, BASE_EDX),
        (leaf.MONITOR, 0): MONITOR_LEAF,
        (leaf.STRUCTURED, 0): Registers(int("arch_perfmon_ext" in facts["flags"]), structured),
        (leaf.TOPOLOGY, 0): Registers(SMT_SHIFT, facts["threads"], SMT_LEVEL),
        (leaf.TOPOLOGY, 1): Registers(PACKAGE_SHIFT, 1 << PACKAGE_SHIFT, CORE_LEVEL),
        (leaf.XSAVE, 0): Registers(XSAVE_COMPONENTS),
        (leaf.XSAVE, 1): Registers(XSAVEOPT),
        (leaf.EXTENDED, 0): Registers(facts["highest_extended_leaf"]),
        (leaf.EXTENDED_FEATURES, 0): Registers(0, 0, BASE_EXTENDED_ECX | extended,
                                               BASE_EXTENDED_EDX),
        (leaf.ADDRESS_SIZES, 0): Registers(ADDRESS_BITS),
        **{(number, 0): Registers(*brand[4 * at:4 * at + 4])
           for at, number in enumerate(leaf.BRAND)},
    }


def _intel_leaves(facts: Facts) -> Leaves:
    version, fixed, width = facts["version"], facts["fixed_counters"], facts["width"]
    absent = facts.get("absent_events", 0)
    leaves = {(leaf.PERFMON, 0): Registers(
        facts["events"] << 24 | width << 16 | facts["counters"] << 8 | version, absent,
        (1 << fixed) - 1 if version >= 5 else 0,
        (ANY_THREAD_DEPRECATED if version >= 5 else 0) | width << 5 | fixed)}
    if "crystal_hz" in facts:
        leaves[leaf.TSC, 0] = Registers(1, facts["tsc_ratio"], facts["crystal_hz"])
    if "arch_lbr" in facts["flags"]:
        leaves[leaf.LBR, 0] = LBR_LEAF
    if "core_type" in facts:
        leaves[leaf.CORE_TYPE, 0] = Registers(CORE_TYPES[facts["core_type"]] << 24 | 1)
    if "counter_mask" in facts:
        leaves[leaf.PERFMON_EXTENDED, 0] = Registers(PERFMON_SUBLEAVES, facts["select_extensions"])
        leaves[leaf.PERFMON_EXTENDED, 1] = Registers(facts["counter_mask"], facts["fixed_mask"])
        leaves[leaf.PERFMON_EXTENDED, 3] = Registers(facts["event_mask"])
    return leaves


def _amd_leaves(facts: Facts) -> Leaves:
    leaves = {
        (leaf.ADDRESS_SIZES, 0): Registers(ADDRESS_BITS, 0,
                                           PACKAGE_SHIFT << 12 | (1 << PACKAGE_SHIFT) - 1),
        (leaf.IBS, 0): Registers(facts["ibs_capabilities"]),
        (leaf.AMD_TOPOLOGY, 0): Registers(ebx=(facts["threads"] - 1) << 8),
    }
    if "perfmon_v2" in facts["flags"]:
        counts = facts["umc_counters"] << 16 | facts["df_counters"] << 10 | facts["counters"]
        counts |= facts["lbr_depth"] << 4
        leaves[leaf.AMD_PERFMON, 0] = Registers(0, counts, facts["active_umcs"])
    return leaves


def _core_type(facts: Facts) -> Cpuid:
    vendor_leaves = _intel_leaves if facts["vendor"] == "GenuineIntel" else _amd_leaves
    cpuid = Cpuid(_common_leaves(facts) | vendor_leaves(facts))
    for flag in facts["flags"]:
        cpuid = cpuid.with_flag(flag)
    return cpuid


def read_builtin(name: str) -> tuple[Cpuid, ...]:
    facts = _facts(name)
    return tuple(_core_type(facts | own) for own in facts.get("core_types", [{}]))
