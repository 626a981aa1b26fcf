/* Which event an event select names (SDM vol. 3, "Architectural Performance Events"; AMD's PPRs).
 */
#include "tools/emulator/model/pmu.h"

#define AMD_EVENT_HIGH BITS(35, 32)
#define INTEL_FILTERS  (BITS(63, 32) & ~SELECT_ADAPTIVE)

#define ZHAOXIN_LUJIAZUI 0x1b
#define RETIRING_COUNTER (FIRST_FIXED + 6)

/* Unit mask and event, as in the select's low 16 bits. */
enum intel_code {
	INTEL_CYCLES = 0x003c,
	INTEL_INSTRUCTIONS = 0x00c0,
	INTEL_PRECISE_INSTRUCTIONS = 0x01c0,
	INTEL_UOPS = 0x01c2,
	INTEL_REFERENCE_CYCLES = 0x013c,
	INTEL_CACHE_REFERENCES = 0x4f2e,
	INTEL_CACHE_MISSES = 0x412e,
	INTEL_BRANCHES = 0x00c4,
	INTEL_BRANCH_MISSES = 0x00c5,
	INTEL_SLOTS = 0x01a4,
	INTEL_BACKEND_BOUND = 0x02a4,
	INTEL_BAD_SPECULATION = 0x0073,
	INTEL_FRONTEND_BOUND = 0x019c,
	INTEL_RETIRING = 0x02c2,
	INTEL_CONDITIONALS = 0x01c4,
	INTEL_CONDITIONALS_SINCE_ICE_LAKE = 0x11c4,
	INTEL_CONDITIONALS_SINCE_PANTHER_LAKE = 0x07c4,
	ATOM_CONDITIONALS = 0x7ec4,
	ZHAOXIN_CYCLES = 0x0082,
	ZHAOXIN_BUS_CYCLES = 0x0083,
	ZHAOXIN_LUJIAZUI_BRANCHES = 0x0700,
	ZHAOXIN_BRANCHES = 0x0028,
};

enum amd_code {
	AMD_LOCKS = 0x25,
	AMD_SMIS = 0x2b,
	AMD_ZEN_INTERRUPTS = 0x2c,
	AMD_CYCLES = 0x76,
	AMD_INSTRUCTIONS = 0xc0,
	AMD_OPS = 0xc1,
	AMD_BRANCHES = 0xc2,
	AMD_TAKEN_BRANCHES = 0xc4,
	AMD_INTERRUPTS = 0xcf,
	AMD_ZEN_CONDITIONALS = 0xd1,
	AMD_P0_CYCLES = 0x120,
	AMD_MICROCODED_OPS = 0x1c2,
};

#define LOCKS_SPEC_LOCK_MAP_COMMIT 0x08
#define BULLDOZER_CYCLE_COUNTERS   3

/* These are in the order of their bits in CPUID leaf 0xA. */
static const struct {
	uint16_t code;
	enum event event;
} architectural[] = {
	[0] = {INTEL_CYCLES, EVENT_CYCLES},
	[1] = {INTEL_INSTRUCTIONS, EVENT_INSTRUCTIONS},
	[2] = {INTEL_REFERENCE_CYCLES, EVENT_TICKS},
	[3] = {INTEL_CACHE_REFERENCES, EVENT_CACHE_REFERENCES},
	[4] = {INTEL_CACHE_MISSES, EVENT_CACHE_MISSES},
	[5] = {INTEL_BRANCHES, EVENT_BRANCHES},
	[6] = {INTEL_BRANCH_MISSES, EVENT_BRANCH_MISSES},
	[7] = {INTEL_SLOTS, EVENT_SLOTS},
	[8] = {INTEL_BACKEND_BOUND, EVENT_WASTED_SLOTS},
	[9] = {INTEL_BAD_SPECULATION, EVENT_WASTED_SLOTS},
	[10] = {INTEL_FRONTEND_BOUND, EVENT_WASTED_SLOTS},
	[11] = {INTEL_RETIRING, EVENT_INSTRUCTIONS},
};

static enum event fixed_event(unsigned number)
{
	static const enum event events[] = {
		EVENT_INSTRUCTIONS, EVENT_CYCLES,	EVENT_TICKS,	    EVENT_SLOTS,
		EVENT_WASTED_SLOTS, EVENT_WASTED_SLOTS, EVENT_INSTRUCTIONS,
	};

	return number < ARRAY_SIZE(events) ? events[number] : EVENT_UNMODELLED;
}

bool has_renumbered_branches(const struct pmu_spec *spec)
{
	/* Panther and Wildcat Lake, on both kinds of core, and Clearwater Forest. */
	static const uint8_t renumbered[] = {0xcc, 0xd5, 0xe5, 0xdd, 0};

	return is_intel_model(spec, renumbered);
}

static unsigned conditionals_code(const struct pmu_spec *spec)
{
	if (has_renumbered_branches(spec))
		return INTEL_CONDITIONALS_SINCE_PANTHER_LAKE;
	if (has(spec, HAS_ATOM))
		return ATOM_CONDITIONALS;
	return has(spec, HAS_ICE_LAKE_EVENTS) ? INTEL_CONDITIONALS_SINCE_ICE_LAKE
					      : INTEL_CONDITIONALS;
}

/* From Tremont and Golden Cove on, the event of reference cycles has the TSC's rate. */
static bool references_are_bus_cycles(const struct pmu_spec *spec)
{
	static const uint8_t ice_to_rocket_lake[] = {0x6a, 0x6c, 0x7d, 0x7e, 0x8c, 0x8d, 0xa7, 0};

	return is_intel_model(spec, ice_to_rocket_lake) ||
	       (spec->version <= 4 && !has(spec, HAS_ICE_LAKE_EVENTS));
}

static enum event intel_event(const struct pmu *pmu, unsigned code)
{
	const struct pmu_spec *spec = &pmu->spec;

	for (unsigned bit = 0; bit < ARRAY_SIZE(architectural); bit++)
		if (architectural[bit].code == code && !(spec->absent_events & BIT(bit)))
			return code == INTEL_REFERENCE_CYCLES && references_are_bus_cycles(spec)
				       ? EVENT_BUS_CYCLES
				       : architectural[bit].event;
	if ((code == INTEL_PRECISE_INSTRUCTIONS || code == INTEL_UOPS) && has(spec, HAS_PEBS))
		return EVENT_INSTRUCTIONS;
	return code == conditionals_code(spec) ? EVENT_CONDITIONALS
					       : intel_detailed_event(pmu, code);
}

static enum event zhaoxin_event(const struct pmu_spec *spec, unsigned code)
{
	if (code == ZHAOXIN_CYCLES)
		return EVENT_CYCLES;
	if (code == ZHAOXIN_BUS_CYCLES)
		return EVENT_TICKS;
	if (spec->family == FAMILY_P6)
		return EVENT_UNMODELLED;
	if (code == INTEL_INSTRUCTIONS)
		return EVENT_INSTRUCTIONS;
	if (code ==
	    (spec->model == ZHAOXIN_LUJIAZUI ? ZHAOXIN_LUJIAZUI_BRANCHES : ZHAOXIN_BRANCHES))
		return EVENT_BRANCHES;
	return EVENT_UNMODELLED;
}

static unsigned amd_number(uint64_t select)
{
	return field(select, AMD_EVENT_HIGH) << 8 | field(select, SELECT_EVENT);
}

static enum event amd_event(const struct pmu *pmu, unsigned index, uint64_t select)
{
	const struct pmu_spec *spec = &pmu->spec;
	unsigned umask = field(select, SELECT_UMASK);
	bool zen = has(spec, HAS_ZEN);

	switch (amd_number(select)) {
	case AMD_CYCLES:
		if (spec->family == FAMILY_BULLDOZER && index >= BULLDOZER_CYCLE_COUNTERS)
			return EVENT_NOTHING;
		return EVENT_CYCLES;
	case AMD_INSTRUCTIONS:
	case AMD_OPS:
		return EVENT_INSTRUCTIONS;
	case AMD_BRANCHES:
		return EVENT_BRANCHES;
	case AMD_MICROCODED_OPS:
		return zen ? EVENT_MICROCODED : EVENT_UNMODELLED;
	case AMD_TAKEN_BRANCHES:
		return EVENT_TAKEN;
	case AMD_SMIS:
		return EVENT_SMIS;
	case AMD_INTERRUPTS:
		return zen ? EVENT_UNMODELLED : EVENT_INTERRUPTS;
	case AMD_ZEN_INTERRUPTS:
		return zen ? EVENT_INTERRUPTS : EVENT_UNMODELLED;
	case AMD_ZEN_CONDITIONALS:
		return zen ? EVENT_CONDITIONALS : EVENT_UNMODELLED;
	case AMD_P0_CYCLES:
		return has(spec, HAS_GLOBAL) && umask == 1 ? EVENT_TICKS : EVENT_UNMODELLED;
	case AMD_LOCKS:
		if (!zen || umask != LOCKS_SPEC_LOCK_MAP_COMMIT)
			return EVENT_UNMODELLED;
		return pmu->core.ls_cfg & LS_CFG_NO_SPEC_LOCK ? EVENT_NOTHING : EVENT_LOCKED;
	default:
		return amd_detailed_event(spec, amd_number(select), umask);
	}
}

enum event event_of_select(const struct pmu *pmu, unsigned index, uint64_t select)
{
	unsigned code = select & (SELECT_UMASK | SELECT_EVENT);

	if (index >= FIRST_FIXED)
		return fixed_event(index - FIRST_FIXED);
	if (has(&pmu->spec, HAS_AMD))
		return amd_event(pmu, index, select);
	if (!code || (select & INTEL_FILTERS))
		return EVENT_UNMODELLED;
	return has(&pmu->spec, HAS_ZHAOXIN) ? zhaoxin_event(&pmu->spec, code)
					    : intel_event(pmu, code);
}

bool stands_in_for_ops(const struct pmu *pmu, unsigned index, uint64_t select)
{
	unsigned code = select & (SELECT_UMASK | SELECT_EVENT);

	if (has(&pmu->spec, HAS_AMD))
		return amd_number(select) == AMD_OPS;
	return index == RETIRING_COUNTER || code == INTEL_UOPS || code == INTEL_RETIRING;
}
