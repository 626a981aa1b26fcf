#include "pmu/events.h"

#include "lib/string.h"
#include "pmu/microarchitecture.h"

#define EVENT_ONLY	0x00ff
#define EVENT_AND_UMASK 0xffff
#define AMD_EVENT	0xf000000ff
#define AMD_FLOPS	0x003
#define AMD_MERGE	0xf000000ff
#define EVEN_COUNTERS	0x55555555

#define NOT_ARCHITECTURAL 32

enum amd_generation {
	BEFORE_ZEN,
	ZEN1,
	ZEN2,
	ZEN4,
	AMD_GENERATIONS,
};

/*
 * The codes are those that Linux gives these names (events/intel/core.c, events/amd/core.c). A row
 * with an `event` is looked up in the capabilities first.
 */
static const struct generic_event {
	const char *name;
	enum event event;
	unsigned intel_cpuid_bit;
	uint16_t intel;
	uint64_t amd[AMD_GENERATIONS];
} generic_events[] = {
	{"instructions", EVENT_INSTRUCTIONS, NOT_ARCHITECTURAL, 0, {0}},
	{"branches", EVENT_BRANCHES, NOT_ARCHITECTURAL, 0, {0}},
	{"cycles", EVENT_CYCLES, NOT_ARCHITECTURAL, 0, {0}},
	{"ref-cycles", EVENT_REFERENCE_CYCLES, NOT_ARCHITECTURAL, 0, {[ZEN4] = 0x100000120}},
	{"slots", EVENT_SLOTS, NOT_ARCHITECTURAL, 0, {0}},
	{"bus-cycles", EVENT_KINDS, 2, 0x013c, {0}},
	{"cache-references", EVENT_KINDS, 3, 0x4f2e, {0x077d, 0xff60, 0xff60, 0xff60}},
	{"cache-misses", EVENT_KINDS, 4, 0x412e, {0x077e, 0x0964, 0x0964, 0x0964}},
	{"branch-misses", EVENT_KINDS, 6, 0x00c5, {0x00c3, 0x00c3, 0x00c3, 0x00c3}},
	{"stalled-cycles-frontend", EVENT_KINDS, NOT_ARCHITECTURAL, 0, {0xd0, 0x0287, 0xa9, 0xa9}},
	{"stalled-cycles-backend", EVENT_KINDS, NOT_ARCHITECTURAL, 0, {0xd1, 0x0187}},
};

#define MAX_RULES 8

/*
 * The events that counter 0 cannot count, from Linux's constraint tables. Any other event gets the
 * lowest counter, so a constraint that includes counter 0 needs no row.
 */
/* clang-format off */
static const struct {
	uint64_t microarchitectures;
	struct rule {
		uint64_t mask, code, counters;
	} rules[MAX_RULES];
} constraints[] = {
	{UARCH(CORE2),
	 {{EVENT_ONLY, 0x11, BIT(1)}, {EVENT_ONLY, 0x12, BIT(1)}, {EVENT_ONLY, 0x13, BIT(1)},
	  {EVENT_ONLY, 0x19, BIT(1)}}},
	{UARCH(SANDY_BRIDGE),
	 {{EVENT_AND_UMASK, 0x02a3, BIT(2)}, {EVENT_AND_UMASK, 0x06a3, BIT(2)},
	  {EVENT_ONLY, 0x48, BIT(2)}, {EVENT_AND_UMASK, 0x01c0, BIT(1)},
	  {EVENT_ONLY, 0xcd, BIT(3)}}},
	{UARCH(IVY_BRIDGE) | UARCH(HASWELL),
	 {{EVENT_AND_UMASK, 0x0148, BIT(2)}, {EVENT_AND_UMASK, 0x08a3, BIT(2)},
	  {EVENT_AND_UMASK, 0x0ca3, BIT(2)}, {EVENT_AND_UMASK, 0x01c0, BIT(1)},
	  {EVENT_ONLY, 0xcd, BIT(3)}}},
	{UARCH(BROADWELL),
	 {{EVENT_AND_UMASK, 0x0148, BIT(2)}, {0x08ff, 0x08a3, BIT(2)},
	  {EVENT_AND_UMASK, 0x01c0, BIT(1)}}},
	{UARCH(SKYLAKE),
	 {{EVENT_AND_UMASK, 0x01c0, BIT(1)}}},
	/* The E-cores beside these cores can count any event on these counters too. */
	{UARCH(LION_COVE) | UARCH(PANTHER_LAKE),
	 {{EVENT_AND_UMASK, 0x0148, BIT(2)}, {EVENT_AND_UMASK, 0x0175, BIT(2)},
	  {EVENT_AND_UMASK, 0x08a3, BIT(2)}, {EVENT_AND_UMASK, 0x0ca3, BIT(2)},
	  {EVENT_AND_UMASK, 0x10a4, BIT(3)}, {EVENT_AND_UMASK, 0x01b1, BIT(3)},
	  {EVENT_AND_UMASK, 0x01cd, BIT(2)}}},
	/* The floating-point unit's events, and two others. */
	{UARCH_FAMILY_15H,
	 {{0xe0, 0x00, BIT(3)}, {AMD_EVENT, 0x2d, BIT(3)}, {AMD_EVENT, 0x1000000c0, BIT(3)}}},
};
/* clang-format on */

static uint64_t allowed_counters(const struct identity *cpu, uint64_t code)
{
	for (size_t i = 0; i < ARRAY_SIZE(constraints); i++) {
		if (!is_one_of(cpu, constraints[i].microarchitectures))
			continue;
		for (const struct rule *rule = constraints[i].rules; rule->mask; rule++)
			if ((code & rule->mask) == rule->code)
				return rule->counters;
	}
	return GENERAL_COUNTERS;
}

#define BIG_CORES_TO_BROADWELL \
	(UARCH(SANDY_BRIDGE) | UARCH(IVY_BRIDGE) | UARCH(HASWELL) | UARCH(BROADWELL))
/* A model that is not listed is taken for a new one. */
#define FROM_ICE_LAKE \
	(UARCH(ICE_LAKE) | UARCH(ALDER_LAKE) | UARCH(LION_COVE) | UARCH(PANTHER_LAKE) | \
	 UARCH(OTHER))

#define MAX_CODES 12

/* These are Linux's intel_*_extra_regs. A hybrid CPU has the codes of both its core types. */
/* clang-format off */
static const struct {
	uint64_t microarchitectures;
	uint16_t codes[MAX_CODES];
} second_registers[] = {
	{UARCH(NEHALEM), {0x01b7, 0x01bb, 0x100b}},
	{BIG_CORES_TO_BROADWELL | UARCH(SKYLAKE) | FROM_ICE_LAKE, {0x01b7, 0x01bb, 0x01cd}},
	{UARCH(SKYLAKE) | FROM_ICE_LAKE, {0x01c6}},
	{FROM_ICE_LAKE, {0x012a, 0x012b, 0x02c6, 0x03c6, 0x40ad, 0x04c2}},
	{UARCH_LATER_ATOMS | FROM_ICE_LAKE, {0x01b7, 0x02b7, 0x05d0, 0x0127, 0x0227}},
	{UARCH(OTHER), {0x022a, 0x042a, 0x082a, 0x014f, 0x024f, 0x044f, 0x084f, 0x01d6, 0x02d6,
			0x04d6, 0x08d6}},
	{UARCH(OTHER), {0x04b7, 0x08b7}},
};
/* clang-format on */

bool needs_second_register(const struct identity *cpu, uint64_t code)
{
	if (cpu->vendor != VENDOR_INTEL)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(second_registers); i++) {
		if (!is_one_of(cpu, second_registers[i].microarchitectures))
			continue;
		for (const uint16_t *listed = second_registers[i].codes; *listed; listed++)
			if ((code & EVENT_AND_UMASK) == *listed)
				return true;
	}
	return false;
}

static enum amd_generation amd_generation(const struct identity *cpu)
{
	if (!is_one_of(cpu, UARCH_ANY_ZEN))
		return BEFORE_ZEN;
	if (is_one_of(cpu, UARCH(ZEN1)))
		return ZEN1;
	return is_one_of(cpu, UARCH(ZEN2) | UARCH(ZEN3)) ? ZEN2 : ZEN4;
}

uint64_t fixed_counter_code(unsigned counter)
{
	return (uint64_t)(counter - FIRST_FIXED + 1) << 8;
}

struct placed_event place_raw_event(struct event_machine machine, uint64_t code)
{
	const struct capabilities *caps = machine.caps;
	struct placed_event event = {.code = code, .counters = allowed_counters(machine.cpu, code)};

	for_each_bit(counter, caps->interface == INTERFACE_INTEL ? FIXED_COUNTERS : 0)
		if (code == fixed_counter_code(counter) &&
		    code != caps->events[EVENT_BRANCHES].code)
			event.counters = BIT(counter);
	if (is_one_of(machine.cpu, UARCH_ANY_ZEN) && (code & AMD_EVENT) == AMD_FLOPS) {
		event.counters = EVEN_COUNTERS;
		event.partner = AMD_MERGE;
	}
	event.counters &= caps->counters;
	event.exact = code == caps->events[EVENT_INSTRUCTIONS].code ||
		      code == caps->events[EVENT_BRANCHES].code;
	return event;
}

static const struct generic_event *find_generic(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(generic_events); i++)
		if (strcmp(generic_events[i].name, name) == 0)
			return &generic_events[i];
	return NULL;
}

bool is_generic_event(const char *name)
{
	return find_generic(name) != NULL;
}

static uint64_t vendors_code(struct event_machine machine, const struct generic_event *generic)
{
	if (machine.cpu->vendor == VENDOR_AMD)
		return generic->amd[amd_generation(machine.cpu)];
	return machine.caps->architectural_events & BIT(generic->intel_cpuid_bit) ? generic->intel
										  : 0;
}

struct placed_event place_generic_event(struct event_machine machine, const char *name)
{
	const struct generic_event *generic = find_generic(name);
	enum event kind = generic->event;

	if (kind != EVENT_KINDS && machine.caps->events[kind].counters) {
		struct placed_event event =
			place_raw_event(machine, machine.caps->events[kind].code);

		event.counters = machine.caps->events[kind].counters;
		/* Only the fixed counter is sure to run at the TSC's rate. */
		if (kind == EVENT_REFERENCE_CYCLES)
			event.counters &= FIXED_COUNTERS;
		return event;
	}

	uint64_t code = vendors_code(machine, generic);

	return code ? place_raw_event(machine, code) : (struct placed_event){0};
}
