"""Takes from a CPU the units whose every number the emulator would have to invent."""
from dataclasses import replace

from ...cpu import cpuid as leaf
from ...cpu.cpuid import FLAGS, Cpuid
from ...cpu.spec import Has, Spec

UNITS = ("rapl", "perfctr_nb", "perfctr_llc")
UNCORE_COUNTERS = 0xFFF << 10  # in AMD's leaf 0x80000022
# Intel's top-down events in leaves 0xA and 0x23, and the fixed counters that are not top-down's.
TOP_DOWN_EVENTS = 0x1F << 7
PLAIN_FIXED = 3
FIXED_COUNT = 0x1F
METEOR_LAKES = (0xAA, 0xAC)


def _cleared(cpuid: Cpuid, number: int, subleaf: int, register: str, bits: int) -> Cpuid:
    if not (old := cpuid.leaves.get((number, subleaf))):
        return cpuid
    return cpuid.with_leaf(number, subleaf,
                           old._replace(**{register: getattr(old, register) & ~bits}))


def _linux_assumes_top_down(cpuid: Cpuid) -> bool:
    """On these cores Linux enables PERF_METRICS without asking (intel_pmu_broken_perf_cap). Were
    it missing, the write that starts all the other counters would fault."""
    return (cpuid.family == 6 and cpuid.model in METEOR_LAKES
            and cpuid.core_type == leaf.PERFORMANCE_CORE)


def _without_top_down(cpuid: Cpuid) -> Cpuid:
    eax, ebx, ecx, edx = cpuid.read(leaf.PERFMON)
    if not eax or _linux_assumes_top_down(cpuid):
        return cpuid
    plain, listed = (1 << PLAIN_FIXED) - 1, (1 << leaf.bits(eax, 31, 24)) - 1
    cpuid = cpuid.with_leaf(leaf.PERFMON, 0, leaf.Registers(
        eax, ebx | TOP_DOWN_EVENTS & listed, ecx & plain,
        edx & ~FIXED_COUNT | min(edx & FIXED_COUNT, PLAIN_FIXED)))
    cpuid = _cleared(cpuid, leaf.PERFMON_EXTENDED, 1, "ebx", ~plain)
    return _cleared(cpuid, leaf.PERFMON_EXTENDED, 3, "eax", TOP_DOWN_EVENTS)


def hidden_in_cpuid(cpuid: Cpuid) -> Cpuid:
    for flag in (FLAGS[name] for name in UNITS):
        cpuid = _cleared(cpuid, flag.leaf, flag.subleaf, flag.register, 1 << flag.bit)
    return _without_top_down(_cleared(cpuid, leaf.AMD_PERFMON, 0, "ebx", UNCORE_COUNTERS))


def hidden_in_spec(spec: Spec) -> Spec:
    """Intel's energy counters have no bit in CPUID."""
    return replace(spec, features=spec.features & ~Has.RAPL)
