"""What PMU a core type has, read from its CPUID. This mirrors tools/emulator/model/spec.h."""
import re
from dataclasses import dataclass, replace
from enum import IntFlag, auto

from . import cpuid as leaf
from .cpuid import Cpuid, bits
from .records import ADAPTIVE_PEBS, amd_lbr, intel_records

AMD_VENDORS = ("AuthenticAMD", "HygonGenuine")
ZHAOXIN_VENDORS = ("CentaurHauls", "  Shanghai  ")

# Models of Intel's family 6, from Linux's intel-family.h.
ATOMS = {0x1C, 0x26, 0x27, 0x35, 0x36, 0x37, 0x4A, 0x4C, 0x4D, 0x57, 0x5A, 0x5C, 0x5F, 0x75, 0x7A,
         0x85, 0x86, 0x96, 0x9C, 0xAF, 0xB6, 0xBE, 0xDD}
BEFORE_NEHALEM = {0x0E, 0x0F, 0x16, 0x17, 0x1C, 0x1D, 0x26, 0x27, 0x35, 0x36}
BEFORE_SANDY_BRIDGE = BEFORE_NEHALEM | {0x1A, 0x1E, 0x1F, 0x25, 0x2C, 0x2E, 0x2F}
CRESTMONTS = {0xAF, 0xB6}
CRESTMONT_CORE = 0x2000_0002  # A hybrid's Crestmont core has this in EAX of leaf 0x1A.
ICE_LAKE = 0x6A
LATE_SKYLAKES = {0x8E, 0x9E, 0xA5, 0xA6}

ZEN = 0x17
DEFAULT_TSC_HZ = 3_000_000_000
SKYLAKE_CRYSTAL_HZ = 24_000_000
BUS_HZ = 100_000_000
MAX_GENERAL, MAX_FIXED = 32, 16

# These are the architectural events that model/events.c knows, by their bits in leaf 0xA.
OFFERED_EVENTS = 0xFFF
ALL_EVENTS = 0xFFFF_FFFF
SELECT_BITS, SELECT_ANY_THREAD = 0xFFDF_FFFF, 1 << 21
SELECT_UMASK2, SELECT_EQ, SELECT_ADAPTIVE = 0xFF << 40, 1 << 36, 1 << 34
AMD_SELECT_BITS, AMD_SELECT_MODES = 0xF_FFD7_FFFF, 0b11 << 40
ASSUMED_IBS_CAPABILITIES = 0x7


class Has(IntFlag):
    INTEL = auto()
    AMD = auto()
    ZHAOXIN = auto()
    ZEN = auto()
    ATOM = auto()
    HYPERVISOR = auto()
    SECOND_CPU = auto()
    X2APIC = auto()
    EXTENDED_APIC = auto()
    COUNTERS = auto()
    FIXED = auto()
    GLOBAL = auto()
    STATUS_SET = auto()
    INUSE = auto()
    ALIASES = auto()
    CAPABILITIES = auto()
    FULL_WIDTH = auto()
    SMI_COUNT = auto()
    IBS = auto()
    CC6 = auto()
    DF = auto()
    L3 = auto()
    UMC = auto()
    IOMMU = auto()
    APERF = auto()
    IRPERF = auto()
    RAPL = auto()
    ICE_LAKE_EVENTS = auto()
    TSX_FORCE_ABORT = auto()
    GUEST_IDENTITY = auto()
    VIRTUALISATION = auto()
    PEBS = auto()
    LBR = auto()
    CRESTMONT = auto()


@dataclass(frozen=True)
class Spec:
    features: Has
    family: int
    model: int
    tsc_hz: int
    apic_timer_hz: int
    version: int = 0
    general_mask: int = 0
    general_width: int = 0
    fixed_mask: int = 0
    fixed_width: int = 0
    absent_events: int = 0
    select_bits: int = 0
    ibs_capabilities: int = 0
    df_counters: int = 0
    l3_counters: int = 0
    umc_counters: int = 0
    pebs_format: int = 0
    pebs_counters: int = 0
    lbr_format: int = 0
    lbr_depth: int = 0
    lbr_freezes: int = 0


def _those(conditions: dict[Has, object]) -> Has:
    return Has(sum(feature for feature, holds in conditions.items() if holds))


def _mask(count: int) -> int:
    return (1 << count) - 1


def clocks(cpuid: Cpuid) -> tuple[int, int]:
    """The rates of the TSC and of the APIC timer."""
    divisor, factor, crystal, _ = cpuid.read(leaf.TSC)
    crystal = crystal or SKYLAKE_CRYSTAL_HZ
    if divisor and factor >= divisor and BUS_HZ <= crystal * factor // divisor <= 100 * BUS_HZ:
        return crystal * factor // divisor, crystal
    if match := re.search(r"@ ?([1-9]\.\d+) ?GHz", cpuid.brand):
        return round(float(match[1]) * 1000) * 1_000_000, BUS_HZ
    return DEFAULT_TSC_HZ, BUS_HZ


def _has_subleaf(cpuid: Cpuid, subleaf: int) -> bool:
    valid = cpuid.read(leaf.PERFMON_EXTENDED).eax
    return cpuid.has("arch_perfmon_ext") and bool(valid >> subleaf & 1)


def hide_unmodelled_events(cpuid: Cpuid) -> Cpuid:
    perfmon = cpuid.read(leaf.PERFMON)
    hidden = _mask(min(bits(perfmon.eax, 31, 24), 32)) & ~OFFERED_EVENTS
    cpuid = cpuid.with_leaf(leaf.PERFMON, 0, perfmon._replace(ebx=perfmon.ebx | hidden))
    if not _has_subleaf(cpuid, 3):
        return cpuid
    events = cpuid.read(leaf.PERFMON_EXTENDED, 3)
    return cpuid.with_leaf(leaf.PERFMON_EXTENDED, 3,
                           events._replace(eax=events.eax & OFFERED_EVENTS))


def _hides_counters(cpuid: Cpuid) -> bool:
    """Beside E-cores, Alder Lake's P-cores list only the counters that both kinds have."""
    return (cpuid.has("hybrid") and cpuid.core_type == leaf.PERFORMANCE_CORE
            and bits(cpuid.read(leaf.PERFMON).eax, 15, 8) == 6)


def _intel_counters(cpuid: Cpuid, spec: Spec) -> Spec:
    eax, ebx, ecx, edx = cpuid.read(leaf.PERFMON)
    version = bits(eax, 7, 0)
    if not version:
        return spec
    general, events = _mask(bits(eax, 15, 8)), _mask(bits(eax, 31, 24)) & ~ebx
    fixed = (_mask(bits(edx, 4, 0)) if version >= 2 else 0) | (ecx if version >= 5 else 0)
    select = SELECT_BITS | (SELECT_ANY_THREAD if version >= 3 and not bits(edx, 15, 15) else 0)
    # Linux's intel_pmu_init() drives these counters although CPUID omits them.
    if _hides_counters(cpuid):
        general, fixed = general << 2 | 0b11, fixed << 1 | 1
    elif cpuid.vendor == "GenuineIntel" and 2 <= version <= 4 and not cpuid.has("hypervisor"):
        fixed |= _mask(3)
    if _has_subleaf(cpuid, 1):
        general, fixed, _, _ = cpuid.read(leaf.PERFMON_EXTENDED, 1)
        extensions = cpuid.read(leaf.PERFMON_EXTENDED).ebx
        select |= SELECT_UMASK2 * bits(extensions, 0, 0) | SELECT_EQ * bits(extensions, 1, 1)
    if _has_subleaf(cpuid, 3):
        events = cpuid.read(leaf.PERFMON_EXTENDED, 3).eax
    return replace(spec, version=version, absent_events=ALL_EVENTS & ~events, select_bits=select,
                   general_mask=general & _mask(MAX_GENERAL), general_width=bits(eax, 23, 16),
                   fixed_mask=fixed & _mask(MAX_FIXED),
                   fixed_width=bits(edx, 12, 5) or bits(eax, 23, 16))


def _with_records(cpuid: Cpuid, spec: Spec) -> Spec:
    pebs, lbr = intel_records(cpuid)
    if lbr:
        spec = replace(spec, features=spec.features | Has.LBR, lbr_format=lbr.format,
                       lbr_depth=lbr.depth, lbr_freezes=lbr.freezes)
    if not pebs:
        return spec
    return replace(spec, features=spec.features | Has.PEBS, pebs_format=pebs.format,
                   pebs_counters=pebs.counters & (spec.general_mask | spec.fixed_mask << 32),
                   select_bits=spec.select_bits | SELECT_ADAPTIVE * (pebs.format >= ADAPTIVE_PEBS))


def _intel(cpuid: Cpuid, spec: Spec) -> Spec:
    spec = _intel_counters(cpuid, spec)
    zhaoxin = cpuid.vendor in ZHAOXIN_VENDORS
    genuine = cpuid.vendor == "GenuineIntel" and (cpuid.family == 6 or cpuid.family > 0xF)
    model = cpuid.model if cpuid.family == 6 else 0xFF
    if genuine and spec.version >= 2:
        spec = _with_records(cpuid, spec)
    return replace(spec, features=spec.features | Has.INTEL | _those({
        Has.ZHAOXIN: zhaoxin,
        Has.ATOM: genuine and (model in ATOMS or cpuid.core_type == leaf.EFFICIENCY_CORE),
        Has.CRESTMONT: genuine and (model in CRESTMONTS
                                    or cpuid.read(leaf.CORE_TYPE).eax == CRESTMONT_CORE),
        Has.COUNTERS: spec.general_mask,
        Has.FIXED: spec.fixed_mask,
        Has.GLOBAL: spec.version >= 2,
        Has.STATUS_SET | Has.INUSE: spec.version >= 4,
        Has.ALIASES: spec.version >= 6,
        Has.CAPABILITIES: cpuid.has("pdcm"),
        Has.FULL_WIDTH: cpuid.has("pdcm") and genuine and model not in BEFORE_SANDY_BRIDGE,
        Has.SMI_COUNT: genuine and model not in BEFORE_NEHALEM,
        Has.RAPL: genuine and model not in BEFORE_SANDY_BRIDGE,
        Has.ICE_LAKE_EVENTS: spec.version >= 5 or model >= ICE_LAKE and model not in LATE_SKYLAKES,
        Has.TSX_FORCE_ABORT: cpuid.has("tsx_force_abort"),
    }))


def _amd(cpuid: Cpuid, spec: Spec) -> Spec:
    _, counts, active_umcs, _ = cpuid.read(leaf.AMD_PERFMON)
    extended, bare = cpuid.has("perfctr_core"), not cpuid.has("hypervisor")
    v2 = extended and cpuid.has("perfmon_v2")
    ibs, lbr = cpuid.read(leaf.IBS).eax, amd_lbr(cpuid)
    spec = replace(
        spec, version=2 * v2, general_width=48, lbr_depth=lbr.depth, lbr_freezes=lbr.freezes,
        general_mask=_mask(bits(counts, 3, 0) if v2 else 6 if extended else 4),
        select_bits=AMD_SELECT_BITS | (AMD_SELECT_MODES if bare else 0),
        ibs_capabilities=cpuid.has("ibs") * (ibs if ibs & 1 else ASSUMED_IBS_CAPABILITIES),
        df_counters=cpuid.has("perfctr_nb") * (bits(counts, 15, 10) if v2 else 4),
        l3_counters=cpuid.has("perfctr_llc") * (6 if cpuid.family >= ZEN else 4),
        umc_counters=bits(counts, 21, 16) if v2 and active_umcs else 0)
    return replace(spec, features=spec.features | Has.AMD | _those({
        Has.ZEN: cpuid.family >= ZEN,
        Has.EXTENDED_APIC: cpuid.has("extapic"),
        Has.COUNTERS: spec.general_mask,
        Has.GLOBAL | Has.STATUS_SET: v2,
        Has.ALIASES: extended,
        Has.IBS: spec.ibs_capabilities,
        Has.LBR: lbr.depth,
        Has.CC6: bare and cpuid.family >= ZEN,
        Has.DF: spec.df_counters,
        Has.L3: spec.l3_counters,
        Has.UMC: spec.umc_counters,
        Has.IOMMU: bare and cpuid.family >= ZEN,
        Has.IRPERF: cpuid.has("irperf"),
        Has.RAPL: cpuid.has("rapl"),
    }))


def spec_of(cpuid: Cpuid, cpus: int, guest_identity: bool) -> Spec:
    common = _those({
        Has.HYPERVISOR: cpuid.has("hypervisor"),
        Has.GUEST_IDENTITY: guest_identity,
        Has.SECOND_CPU: cpus > 1,
        Has.X2APIC: cpuid.has("x2apic"),
        Has.APERF: cpuid.has("aperfmperf"),
        Has.VIRTUALISATION: cpuid.has("svm" if cpuid.vendor in AMD_VENDORS else "vmx"),
    })
    spec = Spec(common, cpuid.family, cpuid.model, *clocks(cpuid))
    return _amd(cpuid, spec) if cpuid.vendor in AMD_VENDORS else _intel(cpuid, spec)
