/*
 * The events that are sums of the plugin's details. Their codes are those of Linux's tables of
 * cache events and of perf's lists of events, whose names the comments use.
 */
#include "tools/emulator/model/pmu.h"

/*
 * Intel's cores, by how they number these events. Each name covers all cores up to the next name.
 */
enum generation {
	CORE_2 = 1 << 0,
	NEHALEM = 1 << 1,
	SANDY_BRIDGE = 1 << 2,
	HASWELL = 1 << 3,
	ICE_LAKE = 1 << 4,
	LION_COVE = 1 << 5,
	COUGAR_COVE = 1 << 6,
	ATOM = 1 << 7,
	DARKMONT = 1 << 8,
};

#define SPAN(first, last) (2 * (last) - (first))
#define ATOMS		  (ATOM | DARKMONT)
#define RENUMBERED	  (COUGAR_COVE | DARKMONT)
#define LION_COVE_VERSION 6

static const struct {
	uint16_t code, generations;
	int event;
} intel_events[] = {
	/* BR_INST_RETIRED */
	{0x04c4, SPAN(NEHALEM, HASWELL), EVENT_BRANCHES},
	{0x02c4, SPAN(NEHALEM, LION_COVE), DETAIL(CALLS)},
	{0x08c4, SPAN(SANDY_BRIDGE, COUGAR_COVE) | DARKMONT, DETAIL(RETURNS)},
	{0x10c4, SPAN(SANDY_BRIDGE, LION_COVE), DETAIL(NOT_TAKEN)},
	{0x20c4, SPAN(SANDY_BRIDGE, LION_COVE), EVENT_NEAR_TAKEN},
	{0x40c4, SPAN(SANDY_BRIDGE, LION_COVE), DETAIL(FAR_BRANCHES)},
	{0x01c4, ICE_LAKE, DETAIL(TAKEN_CONDITIONALS)},
	{0xf9c4, ATOM, DETAIL(CALLS)},
	{0xf7c4, ATOM, DETAIL(RETURNS)},
	{0x7fc4, ATOM, DETAIL(NOT_TAKEN)},
	{0xc0c4, ATOM, EVENT_NEAR_TAKEN},
	{0xbfc4, ATOM, DETAIL(FAR_BRANCHES)},
	{0xfec4, ATOM, DETAIL(TAKEN_CONDITIONALS)},
	{0x30c4, RENUMBERED, DETAIL(CALLS)},
	{0x04c4, RENUMBERED, DETAIL(NOT_TAKEN)},
	{0xfbc4, RENUMBERED, EVENT_NEAR_TAKEN},
	{0x03c4, RENUMBERED, DETAIL(TAKEN_CONDITIONALS)},
	/* BR_MISP_RETIRED */
	{0x04c5, SPAN(NEHALEM, HASWELL), EVENT_BRANCH_MISSES},
	{0x01c5, SPAN(NEHALEM, HASWELL), DETAIL(CONDITIONAL_MISSES)},
	{0x11c5, ICE_LAKE, DETAIL(CONDITIONAL_MISSES)},
	{0x7ec5, ATOM, DETAIL(CONDITIONAL_MISSES)},
	{0x80c5, SPAN(ICE_LAKE, LION_COVE), DETAIL(INDIRECT_MISSES)},
	{0xebc5, ATOM, DETAIL(INDIRECT_MISSES)},
	/* MEM_INST_RETIRED, and its forerunners */
	{0x81d0, SPAN(SANDY_BRIDGE, DARKMONT), EVENT_LOADS},
	{0x82d0, SPAN(SANDY_BRIDGE, DARKMONT), EVENT_STORES},
	{0x83d0, SPAN(SANDY_BRIDGE, DARKMONT), EVENT_MEMORY_OPS},
	{0xf1d0, SANDY_BRIDGE, EVENT_LOADS},
	{0xf2d0, SANDY_BRIDGE, EVENT_STORES},
	{0x010b, NEHALEM, EVENT_LOADS},
	{0x020b, NEHALEM, EVENT_STORES},
	{0x0f40, CORE_2, EVENT_LOADS},
	{0x0f41, CORE_2, EVENT_STORES},
	/* L1D.REPLACEMENT, MEM_LOAD_RETIRED, L2_RQSTS and Core 2's L1D_CACHE, L2_LD and L2_ST */
	{0x0151, SPAN(NEHALEM, ICE_LAKE), EVENT_L1_DATA_MISSES},
	{0x08d1, SPAN(HASWELL, COUGAR_COVE), DETAIL(L1_LOAD_MISSES)},
	{0x20d1, SPAN(HASWELL, COUGAR_COVE), DETAIL(LAST_LOAD_MISSES)},
	{0xe124, SPAN(HASWELL, COUGAR_COVE), DETAIL(L1_LOAD_MISSES)},
	{0xe424, SPAN(HASWELL, COUGAR_COVE), DETAIL(L1_FETCH_MISSES)},
	{0x0140, CORE_2, DETAIL(L1_LOAD_MISSES)},
	{0x0141, CORE_2, DETAIL(L1_STORE_MISSES)},
	{0x4f29, CORE_2, DETAIL(L1_LOAD_MISSES)},
	{0x4129, CORE_2, DETAIL(LAST_LOAD_MISSES)},
	{0x4f2a, CORE_2, DETAIL(L1_STORE_MISSES)},
	{0x412a, CORE_2, DETAIL(LAST_STORE_MISSES)},
	/* ICACHE */
	{0x0380, NEHALEM | ATOMS, DETAIL(FETCHES)},
	{0x0280, SPAN(NEHALEM, HASWELL) | ATOMS, DETAIL(L1_FETCH_MISSES)},
	{0x0283, SPAN(HASWELL, ICE_LAKE), DETAIL(L1_FETCH_MISSES)},
	{0x0080, CORE_2, DETAIL(FETCHES)},
	{0x0081, CORE_2, DETAIL(L1_FETCH_MISSES)},
};

static enum generation generation_of(const struct pmu_spec *spec)
{
	static const uint8_t core_2[] = {0x0e, 0x0f, 0x16, 0x17, 0x1d, 0};
	static const uint8_t nehalem[] = {0x1a, 0x1e, 0x1f, 0x25, 0x2c, 0x2e, 0x2f, 0};
	static const uint8_t sandy_bridge[] = {0x2a, 0x2d, 0x3a, 0x3e, 0};

	if (has_renumbered_branches(spec))
		return has(spec, HAS_ATOM) ? DARKMONT : COUGAR_COVE;
	if (has(spec, HAS_ATOM))
		return ATOM;
	if (has(spec, HAS_ICE_LAKE_EVENTS))
		return spec->version >= LION_COVE_VERSION ? LION_COVE : ICE_LAKE;
	if (is_intel_model(spec, core_2))
		return CORE_2;
	if (is_intel_model(spec, nehalem))
		return NEHALEM;
	return is_intel_model(spec, sandy_bridge) ? SANDY_BRIDGE : HASWELL;
}

enum offcore_code {
	OFFCORE_0 = 0x01b7,
	OFFCORE_1 = 0x01bb,
	ATOM_OFFCORE_1 = 0x02b7,
	GOLDEN_COVE_OFFCORE_0 = 0x012a,
	GOLDEN_COVE_OFFCORE_1 = 0x012b,
};

uint64_t offcore_response(const struct pmu *pmu, uint64_t select)
{
	switch (select & (SELECT_UMASK | SELECT_EVENT)) {
	case OFFCORE_0:
	case GOLDEN_COVE_OFFCORE_0:
		return pmu->core.offcore_responses[0];
	case OFFCORE_1:
	case ATOM_OFFCORE_1:
	case GOLDEN_COVE_OFFCORE_1:
		return pmu->core.offcore_responses[1];
	default:
		return 0;
	}
}

/* These bits ask for loads, stores and fetches, in the same order as `enum detail`. */
#define DEMAND_REQUESTS BITS(2, 0)
/* Linux adds these to its demand requests: Nehalem's write-backs, and Sandy Bridge's prefetches. */
#define WRITE_BACKS    BIT(3)
#define LLC_PREFETCHES BITS(8, 7)

static bool is_among(uint64_t value, const uint64_t *values)
{
	while (*values && *values != value)
		values++;
	return *values;
}

/* Each generation has its own supplier bits. The lists have the sets that Linux and perf use. */
static enum event offcore_event(enum generation generation, uint64_t response)
{
	static const uint64_t anyone[] = {0xf700, 0x10000, 0x3fc0010000, 0x3f3ffc0000, BIT(62), 0};
	static const uint64_t beyond_last_level[] = {0xf000,
						     0x3600000000,
						     0x3680000000,
						     0x3f04000000,
						     0x3f3fc00000,
						     0x3f84400000,
						     0x3fb8400000,
						     0x3fbc000000,
						     0x3fbfc00000,
						     0x3ffc020000,
						     0x3ffc400000,
						     0x3fffc00000,
						     0x13fbfc00000,
						     0x33fbfc00000,
						     0x9e7fa000000,
						     0xfe7f8000000,
						     0};
	uint64_t requests = response & DEMAND_REQUESTS;
	uint64_t suppliers = response & ~DEMAND_REQUESTS &
			     ~(generation == NEHALEM ? WRITE_BACKS : LLC_PREFETCHES);

	if (requests && is_among(suppliers, anyone))
		return requests << DETAIL_L1_LOAD_MISSES;
	if (requests && is_among(suppliers, beyond_last_level))
		return requests << DETAIL_LAST_LOAD_MISSES;
	return EVENT_UNMODELLED;
}

enum event intel_detailed_event(const struct pmu *pmu, unsigned code)
{
	enum generation generation = generation_of(&pmu->spec);

	for (unsigned i = 0; i < ARRAY_SIZE(intel_events); i++)
		if (intel_events[i].code == code && (intel_events[i].generations & generation))
			return intel_events[i].event;
	return offcore_event(generation, offcore_response(pmu, code));
}

enum amd_cores {
	BEFORE_ZEN = 1 << 0,
	SINCE_ZEN = 1 << 1,
	EVERY_AMD = BEFORE_ZEN | SINCE_ZEN,
};

/*
 * An event counts the sum of its rows. A row with a unit mask counts if the select has all of that
 * mask's bits. A bit with no row makes the event unmodelled. A row with no details accepts its bits
 * and counts nothing: the simulated core never prefetches, and keeps no lines shared.
 */
static const struct {
	uint16_t number;
	uint8_t umask, cores;
	int details;
} amd_events[] = {
	{0xc3, 0, EVERY_AMD, EVENT_BRANCH_MISSES},	  /* ex_ret_brn_misp */
	{0xc6, 0, EVERY_AMD, DETAIL(FAR_BRANCHES)},	  /* ex_ret_brn_far */
	{0xc8, 0, EVERY_AMD, DETAIL(RETURNS)},		  /* ex_ret_near_ret */
	{0xca, 0, EVERY_AMD, DETAIL(INDIRECT_MISSES)},	  /* ex_ret_brn_ind_misp */
	{0xd2, 0, SINCE_ZEN, DETAIL(CONDITIONAL_MISSES)}, /* ex_ret_cond_misp */
	{0x40, 0, EVERY_AMD, EVENT_MEMORY_OPS},		  /* ls_dc_accesses */
	{0x80, 0, EVERY_AMD, DETAIL(FETCHES)},		  /* ic_fw32 */
	{0x81, 0, EVERY_AMD, DETAIL(L1_FETCH_MISSES)},	  /* ic_fw32_miss */
	{0x29, 0x01, SINCE_ZEN, DETAIL(PURE_LOADS)},	  /* ls_dispatch */
	{0x29, 0x02, SINCE_ZEN, DETAIL(PURE_STORES)},
	{0x29, 0x04, SINCE_ZEN, DETAIL(LOAD_STORES)},
	{0x60, 0x80, SINCE_ZEN, DETAIL(L1_LOAD_MISSES)}, /* l2_request_g1 */
	{0x60, 0x40, SINCE_ZEN, DETAIL(L1_STORE_MISSES)},
	{0x60, 0x10, SINCE_ZEN, DETAIL(L1_FETCH_MISSES)},
	{0x60, 0x2f, SINCE_ZEN, 0},
	{0x64, 0x01, SINCE_ZEN, DETAIL(LAST_FETCH_MISSES)}, /* l2_cache_req_stat */
	{0x64, 0x08, SINCE_ZEN, EVENT_LAST_DATA_MISSES},
	{0x41, 0, BEFORE_ZEN, EVENT_L1_DATA_MISSES},	   /* data cache misses */
	{0x7d, 0x01, BEFORE_ZEN, DETAIL(L1_FETCH_MISSES)}, /* requests to L2 */
	{0x7d, 0x02, BEFORE_ZEN, EVENT_L1_DATA_MISSES},
	{0x7d, 0x04, BEFORE_ZEN, 0},
	{0x7e, 0x01, BEFORE_ZEN, DETAIL(LAST_FETCH_MISSES)}, /* L2 misses */
	{0x7e, 0x02, BEFORE_ZEN, EVENT_LAST_DATA_MISSES},
	{0x7e, 0x04, BEFORE_ZEN, 0},
};

enum event amd_detailed_event(const struct pmu_spec *spec, unsigned number, unsigned umask)
{
	enum amd_cores cores = has(spec, HAS_ZEN) ? SINCE_ZEN : BEFORE_ZEN;
	unsigned details = 0, known = 0;

	for (unsigned i = 0; i < ARRAY_SIZE(amd_events); i++) {
		if (amd_events[i].number != number || !(amd_events[i].cores & cores))
			continue;
		known |= amd_events[i].umask ? amd_events[i].umask : UINT8_MAX;
		if ((umask & amd_events[i].umask) == amd_events[i].umask)
			details |= amd_events[i].details;
	}
	return details && !(umask & ~known) ? details : EVENT_UNMODELLED;
}
