/* What one core type has, as the host tool read it from the identity's CPUID (spec.py). */
#pragma once

#include "tools/emulator/bits.h"

enum feature {
	HAS_INTEL = 1 << 0, /* Intel's registers, which Zhaoxin shares */
	HAS_AMD = 1 << 1,
	HAS_ZHAOXIN = 1 << 2,
	HAS_ZEN = 1 << 3,
	HAS_ATOM = 1 << 4,
	HAS_HYPERVISOR = 1 << 5,
	HAS_SECOND_CPU = 1 << 6,
	HAS_X2APIC = 1 << 7,
	HAS_EXTENDED_APIC = 1 << 8,
	HAS_COUNTERS = 1 << 9,
	HAS_FIXED = 1 << 10,
	HAS_GLOBAL = 1 << 11,
	HAS_STATUS_SET = 1 << 12,
	HAS_INUSE = 1 << 13,
	HAS_ALIASES = 1 << 14, /* AMD's extended bank, or Intel's version 6 addresses */
	HAS_CAPABILITIES = 1 << 15,
	HAS_FULL_WIDTH = 1 << 16,
	HAS_SMI_COUNT = 1 << 17,
	HAS_IBS = 1 << 18,
	HAS_CC6 = 1 << 19,
	HAS_DF = 1 << 20,
	HAS_L3 = 1 << 21,
	HAS_UMC = 1 << 22,
	HAS_IOMMU = 1 << 23,
	HAS_APERF = 1 << 24,
	HAS_IRPERF = 1 << 25,
	HAS_RAPL = 1 << 26,
	HAS_ICE_LAKE_EVENTS = 1 << 27,
	HAS_TSX_FORCE_ABORT = 1 << 28,
	HAS_GUEST_IDENTITY = 1 << 29, /* The hypervisor bit was set before any fault set it. */
	HAS_VIRTUALISATION = 1 << 30, /* SVM or VMX */
	HAS_PEBS = UINT64_C(1) << 31,
	HAS_LBR = UINT64_C(1) << 32,
	HAS_CRESTMONT = UINT64_C(1) << 33,
};

struct pmu_spec {
	uint64_t features;
	uint64_t family, model;
	uint64_t tsc_hz, apic_timer_hz;
	uint64_t version;
	uint64_t general_mask, general_width;
	uint64_t fixed_mask, fixed_width;
	uint64_t absent_events; /* Intel's architectural events, by their bit in leaf 0xA */
	uint64_t select_bits;	/* the bits of an event select that exist */
	uint64_t ibs_capabilities;
	uint64_t df_counters, l3_counters, umc_counters;
	uint64_t pebs_format, pebs_counters;
	uint64_t lbr_format, lbr_depth, lbr_freezes;
};

struct cpuid_values {
	uint32_t eax, ebx, ecx, edx;
};

#define MAX_FAULTS 256

struct fault_choice {
	uint64_t noisy, seed;
	uint8_t injected[MAX_FAULTS]; /* by position in the emulator's table of faults */
};

enum family {
	FAMILY_P6 = 0x6,
	FAMILY_K10 = 0x10,
	FAMILY_BULLDOZER = 0x15,
	FAMILY_JAGUAR = 0x16,
	FAMILY_ZEN = 0x17,
	FAMILY_HYGON = 0x18,
	FAMILY_ZEN3 = 0x19,
};

static inline bool has(const struct pmu_spec *spec, uint64_t features)
{
	return (spec->features & features) == features;
}
