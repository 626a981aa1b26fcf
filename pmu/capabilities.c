#include "pmu/capabilities.h"

#include "pmu/ibs_registers.h"
#include "pmu/microarchitecture.h"
#include "pmu/registers.h"

/* Before version 6, other MSRs follow the tenth event select. */
#define INTEL_MAX_CLASSIC_SELECTS 10
#define EXT_SUBLEAF_COUNTERS	  1
#define EXT_SUBLEAF_EVENTS	  3
#define FIRST_FIXED_COUNTERS	  3 /* Version 2 has these. */
#define ALDER_LAKE_GENERAL	  8
#define ALDER_LAKE_FIXED	  4
#define NO_FIXED_COUNTER	  MAX_FIXED

/* SDM vol. 3B, "Pre-defined Architectural Performance Events". */
static const struct {
	enum event event;
	unsigned cpuid_bit;
	uint16_t code;
	unsigned fixed;
} architectural_events[] = {
	{EVENT_CYCLES, 0, 0x003c, 1},
	{EVENT_INSTRUCTIONS, 1, 0x00c0, 0},
	{EVENT_REFERENCE_CYCLES, 2, 0x013c, 2},
	{EVENT_BRANCHES, 5, 0x00c4, NO_FIXED_COUNTER},
	{EVENT_SLOTS, 7, 0x01a4, 3},
};

static void offer(struct capabilities *caps, enum event event, uint64_t code, uint64_t counters)
{
	caps->events[event].code = code;
	caps->events[event].counters |= counters & caps->counters;
}

/* Zhaoxin has Intel's registers but its own event codes (Linux, events/zhaoxin/core.c). */
static void offer_zhaoxin_events(struct capabilities *caps, const struct identity *cpu)
{
	offer(caps, EVENT_CYCLES, 0x0082, GENERAL_COUNTERS);
	if (is_one_of(cpu, UARCH(ZXC)))
		return;
	offer(caps, EVENT_INSTRUCTIONS, 0x00c0, GENERAL_COUNTERS);
	if (is_one_of(cpu, UARCH(WUDAOKOU)))
		offer(caps, EVENT_BRANCHES, 0x0700, GENERAL_COUNTERS);
	if (is_one_of(cpu, UARCH(LUJIAZUI)))
		offer(caps, EVENT_BRANCHES, 0x0028, GENERAL_COUNTERS);
}

static void offer_intel_events(struct capabilities *caps)
{
	for (size_t i = 0; i < ARRAY_SIZE(architectural_events); i++) {
		uint64_t counters = BIT(FIRST_FIXED + architectural_events[i].fixed);

		if (caps->architectural_events & BIT(architectural_events[i].cpuid_bit))
			counters |= GENERAL_COUNTERS;
		offer(caps, architectural_events[i].event, architectural_events[i].code, counters);
	}
}

/*
 * Adds the counters that Linux's intel_pmu_init() drives although CPUID omits them, with its
 * guards.
 */
static void add_unlisted_counters(const struct identity *cpu, uint64_t *general, uint64_t *fixed)
{
	/* A hypervisor lists what it gives, even if it passes the core's type on. */
	if (cpu->is_guest)
		return;
	/* Early models list fewer fixed counters than they have. */
	if (is_one_of(cpu, UARCH(CORE2) | UARCH(BONNELL)))
		*fixed |= MASK(FIRST_FIXED_COUNTERS);
	/*
	 * Leaf 0xA lists the E-cores' counters; P-cores have two more general ones and one more
	 * fixed. With the E-cores off it lists the P-cores' own, even where the CPU still calls
	 * itself hybrid.
	 */
	if (is_one_of(cpu, UARCH(ALDER_LAKE)) && cpu->core_type == CORE_PERFORMANCE &&
	    count_bits(*general) + 2 <= ALDER_LAKE_GENERAL &&
	    count_bits(*fixed) + 1 <= ALDER_LAKE_FIXED) {
		*general = *general << 2 | MASK(2);
		*fixed = *fixed << 1 | 1;
	}
}

static void decode_intel(struct capabilities *caps, const struct identity *cpu, cpuid_reader read)
{
	struct cpuid leaf = read(LEAF_PERFMON, 0);
	unsigned version = bits(leaf.eax, 7, 0);
	uint64_t general = MASK(bits(leaf.eax, 15, 8));
	uint64_t fixed = version >= 2 ? MASK(bits(leaf.edx, 4, 0)) : 0;
	uint64_t events = ~leaf.ebx & MASK(bits(leaf.eax, 31, 24));

	if (!version || !general) {
		/* QEMU's oldest models claim family 15 too, and are no Pentium 4. */
		if (cpu->vendor == VENDOR_INTEL && cpu->family == 0xf && !cpu->is_guest)
			caps->interface = INTERFACE_NETBURST;
		return;
	}
	/* Nano's fixed counters fault and are undocumented (Linux, zhaoxin_pmu_init()). */
	if (is_one_of(cpu, UARCH(NANO))) {
		caps->interface = INTERFACE_NANO;
		return;
	}
	if (version >= 5)
		fixed |= leaf.ecx;
	caps->counters_in_leaf_a = general | (fixed & MASK(FIRST_FIXED_COUNTERS)) << FIRST_FIXED;
	if (version >= 2)
		add_unlisted_counters(cpu, &general, &fixed);
	/* Leaf 0xA has only what all core types share, while leaf 0x23 describes this core. */
	if (read(LEAF_FEATURES, 1).eax & FEATURES1_EAX_PERFMON_EXT) {
		uint32_t subleaves = read(LEAF_PERFMON_EXT, 0).eax;

		if (subleaves & BIT(EXT_SUBLEAF_COUNTERS)) {
			general = read(LEAF_PERFMON_EXT, EXT_SUBLEAF_COUNTERS).eax;
			fixed = read(LEAF_PERFMON_EXT, EXT_SUBLEAF_COUNTERS).ebx;
		}
		if (subleaves & BIT(EXT_SUBLEAF_EVENTS))
			events = read(LEAF_PERFMON_EXT, EXT_SUBLEAF_EVENTS).eax;
	}

	caps->interface = INTERFACE_INTEL;
	caps->version = version;
	caps->general_count = count_bits(general);
	caps->fixed_count = count_bits(fixed);
	caps->counters = general & MASK(version >= 6 ? FIRST_FIXED : INTEL_MAX_CLASSIC_SELECTS);
	caps->counters |= fixed << FIRST_FIXED & FIXED_COUNTERS;
	caps->general_width = bits(leaf.eax, 23, 16);
	caps->fixed_width = bits(leaf.edx, 12, 5) ?: caps->general_width;
	caps->automask = cpu->vendor == VENDOR_INTEL ? AUTOMASK_YES : AUTOMASK_UNDOCUMENTED;
	caps->has_perf_capabilities = read(LEAF_SIGNATURE, 0).ecx & SIGNATURE_ECX_PDCM;
	caps->has_tsx_force_abort = read(LEAF_FEATURES, 0).edx & FEATURES_EDX_TSX_FORCE_ABORT;
	caps->has_counter_aliases = version >= 6;
	caps->full_width_writes = version >= 6;
	if (version >= 2) {
		caps->global.control = IA32_PERF_GLOBAL_CTRL;
		caps->global.status = IA32_PERF_GLOBAL_STATUS;
		caps->global.status_reset = IA32_PERF_GLOBAL_STATUS_RESET;
	}
	if (version >= 4) {
		caps->global.status_set = IA32_PERF_GLOBAL_STATUS_SET;
		caps->global.in_use = IA32_PERF_GLOBAL_INUSE;
	}
	caps->architectural_events = cpu->vendor == VENDOR_ZHAOXIN ? 0 : events;
	offer_intel_events(caps);
	if (cpu->vendor == VENDOR_ZHAOXIN)
		offer_zhaoxin_events(caps, cpu);
}

/* Zen 1 fills IBS's leaf although firmware keeps IBS off, so the feature bit decides. */
static uint32_t ibs_capabilities(cpuid_reader read)
{
	uint32_t listed = read(LEAF_AMD_IBS, 0).eax;

	if (!(read(LEAF_AMD_FEATURES, 0).ecx & AMD_ECX_IBS))
		return 0;
	return listed & IBS_CAP_VALID ? listed : IBS_CAP_DEFAULT;
}

/* AMD enumerates neither widths nor events, so these are from Linux's events/amd/core.c. */
static void decode_amd(struct capabilities *caps, const struct identity *cpu, cpuid_reader read)
{
	struct cpuid perfmon = read(LEAF_AMD_PERFMON, 0);

	caps->interface = INTERFACE_AMD_LEGACY;
	caps->general_count = AMD_LEGACY_COUNTERS;
	if (read(LEAF_AMD_FEATURES, 0).ecx & AMD_ECX_PERF_CTR_CORE) {
		caps->interface = INTERFACE_AMD_CORE;
		caps->general_count = AMD_CORE_COUNTERS;
		caps->has_counter_aliases = true;
	}
	if (caps->interface == INTERFACE_AMD_CORE && perfmon.eax & AMD_PERFMON_EAX_V2) {
		caps->interface = INTERFACE_AMD_V2;
		caps->version = 2;
		caps->general_count = bits(perfmon.ebx, 3, 0);
		caps->global = (struct global_registers){
			.control = AMD_PERF_GLOBAL_CTL,
			.status = AMD_PERF_GLOBAL_STATUS,
			.status_reset = AMD_PERF_GLOBAL_STATUS_CLR,
			.status_set = AMD_PERF_GLOBAL_STATUS_SET,
		};
	}
	caps->counters = MASK(caps->general_count);
	caps->general_width = AMD_COUNTER_WIDTH;
	caps->automask = AUTOMASK_NO;
	caps->ibs = ibs_capabilities(read);
	caps->full_width_writes = true;

	offer(caps, EVENT_INSTRUCTIONS, 0x00c0, GENERAL_COUNTERS);
	offer(caps, EVENT_BRANCHES, 0x00c2, GENERAL_COUNTERS);
	offer(caps, EVENT_CYCLES, 0x0076,
	      is_one_of(cpu, UARCH_FAMILY_15H) ? MASK(3) : GENERAL_COUNTERS);
	offer(caps, EVENT_SMIS, 0x002b, GENERAL_COUNTERS);
	offer(caps, EVENT_SPECULATIVE_LOCKS, 0x0825, GENERAL_COUNTERS);
}

/*
 * Retired conditional branches, from the vendors' event lists; 0 for a model that is not known to
 * have the event. Lion Cove has one more bit for forward ones, which no counted workload takes.
 */
static uint64_t conditional_branch_code(const struct identity *cpu)
{
	if (is_one_of(cpu, UARCH_ANY_ZEN))
		return 0x00d1;
	if (is_one_of(cpu, UARCH(PANTHER_LAKE) | UARCH(CLEARWATER_FOREST)))
		return 0x07c4;
	if (is_one_of(cpu, UARCH(ATOM) | UARCH(ATOM_SERVER)))
		return 0x7ec4;
	if (is_one_of(cpu, UARCH(ICE_LAKE) | UARCH(ALDER_LAKE) | UARCH(LION_COVE)))
		return cpu->core_type >= CORE_EFFICIENCY ? 0x7ec4 : 0x11c4;
	return is_one_of(cpu, UARCH(NEHALEM) | UARCH(SANDY_BRIDGE) | UARCH(IVY_BRIDGE) |
				      UARCH(HASWELL) | UARCH(BROADWELL) | UARCH(SKYLAKE))
		       ? 0x01c4
		       : 0;
}

struct capabilities capabilities_decode(const struct identity *cpu, cpuid_reader read)
{
	struct capabilities caps = {0};

	if (cpu->vendor == VENDOR_AMD)
		decode_amd(&caps, cpu, read);
	else
		decode_intel(&caps, cpu, read);
	if (conditional_branch_code(cpu))
		offer(&caps, EVENT_CONDITIONALS, conditional_branch_code(cpu),
		      caps.events[EVENT_BRANCHES].counters);
	return caps;
}

const char *interface_name(enum pmu_interface interface)
{
	static const char *const names[] = {"none",	  "netburst", "nano",  "intel",
					    "amd-legacy", "amd-core", "amd-v2"};

	return names[interface];
}

const char *event_name(enum event event)
{
	static const char *const names[EVENT_KINDS] = {"instructions",
						       "branches",
						       "cycles",
						       "reference_cycles",
						       "slots",
						       "smis",
						       "speculative_locks",
						       "conditional_branches"};

	return names[event];
}
