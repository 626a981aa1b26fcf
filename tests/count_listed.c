/* The events that a CPU lists beside those with a known count: caches, mispredictions, top-down. */
#include "harness/raw_count.h"
#include "pmu/events.h"

#define ITERATIONS 2000

/* A generic event has its code in pmu/events.c. The others have a bit in Intel's leaf 0xA. */
static const struct listed_event {
	const char *name;
	workload_function work;
	unsigned cpuid_bit;
	uint16_t code;
	bool is_rare; /* A loop that uses only registers causes hardly any such events. */
} listed_events[] = {
	{"bus-cycles", work_missing, 0, 0, false},
	{"cache-references", work_missing, 0, 0, true},
	{"cache-misses", work_missing, 0, 0, true},
	{"branch-misses", work_unpredictable, 0, 0, true},
	{"topdown-slots", work_unpredictable, 7, 0x01a4, false},
	{"topdown-backend", work_missing, 8, 0x02a4, false},
	{"topdown-bad-speculation", work_unpredictable, 9, 0x0073, false},
	{"topdown-frontend", work_unpredictable, 10, 0x019c, false},
	{"topdown-retiring", work_unpredictable, 11, 0x02c2, false},
};

static struct placed_event place(const struct listed_event *listed)
{
	const struct pmu *pmu = this_pmu();
	const struct event_machine machine = {&pmu->cpu, &pmu->caps};

	if (listed->code)
		return pmu->caps.architectural_events & BIT(listed->cpuid_bit)
			       ? place_raw_event(machine, listed->code)
			       : (struct placed_event){0};
	/* AMD lists no events, and before Zen some families count the L2 outside the core. */
	if (is_amd() && listed->work == work_missing && !runs_on(UARCH_ANY_ZEN))
		return (struct placed_event){0};
	return place_generic_event(machine, listed->name);
}

/* An event that is miswired to cycles, instructions or branches would count in every iteration. */
static void expect_rare(struct check *check, unsigned counter, uint64_t select)
{
	int64_t counted = count_raw(check, (struct raw_count){counter, select, work_loop,
							      ITERATIONS, 0, 0, ITERATIONS / 2});

	expect_at_most(check, "events of a plain loop", counted, ITERATIONS / 2);
}

/*
 * An event that CPUID lists, or on AMD one of perf's generic events, must move under work that
 * cannot avoid it: loads of a flushed line, or branches that go either way at random. How far is
 * the core's own affair, so only 0 is wrong. KVM's event filter leaves the event in CPUID and the
 * counter writable, and the count stays at 0. That is the host's right, so it is named and does not
 * fail.
 */
static void count_listed_events(struct check *check)
{
	bool judged = false;

	for (size_t i = 0; i < ARRAY_SIZE(listed_events); i++) {
		const struct listed_event *listed = &listed_events[i];
		struct placed_event event = place(listed);
		/* A count of 0 blames the event only on a counter that is known to work. */
		uint64_t counters = event.counters & this_pmu()->usable & ~this_pmu()->withdrawn;

		if (!counters)
			continue;

		subject(check, "event=%s", listed->name);

		int64_t counted = count_raw(
			check, (struct raw_count){first_counter(counters), event.code, listed->work,
						  ITERATIONS, (uintptr_t)this_pmu()->mixed_buffer,
						  1, INT64_MAX});

		if (counted != COUNT_REFUSED)
			record(check, "select=%#lx counts=%d ~counted=%ld", event.code, counted > 0,
			       counted);
		if (counted <= 0 && traits()->may_filter_events) {
			if (is_guest())
				finding(check, "guest-lacks-listed-event", "event=%s select=%#lx",
					listed->name, event.code);
			continue;
		}
		expect_at_least(check, listed->name, counted, 1);
		if (listed->is_rare)
			expect_rare(check, first_counter(counters), event.code);
		judged = true;
	}
	if (!judged)
		skip(check, "no other event is offered");
}
REQUIREMENT(
	count_listed_events, counting, NEEDS_CYCLES,
	"Every other listed event moves: bus cycles, cache references and misses, branch misses, top-down",
	"SDM, Pre-defined Architectural Performance Events; Linux, events/amd/core.c");

/* This selects event 0x1c2. Its low byte alone, 0xc2, is retired branches. */
#define AMD_MICROCODED_OPS 0x1000000c2

/*
 * AMD's event numbers have 12 bits, of which the upper four lie in bits 35:32 of the select. KVM
 * dropped some of those until Linux 5.17, and counted another event. A loop with no microcoded
 * instruction has hardly any of event 0x1c2; without the upper bits, it has one for each of its
 * branches.
 */
static void count_extended_event(struct check *check)
{
	struct raw_count count = {
		.counter = first_counter(counters_for(EVENT_BRANCHES)),
		.select = this_pmu()->caps.events[EVENT_BRANCHES].code,
		.work = work_loop,
		.iterations = 10UL * ITERATIONS,
		.least = 10L * ITERATIONS,
		.most = INT64_MAX,
	};

	if (!runs_on(UARCH(ZEN4) | UARCH(LATER_ZEN))) {
		skip(check, "event 0x1c2 is documented from Zen 4 on");
		return;
	}
	if (count_raw(check, count) < count.least) {
		inconclusive(check, "the loop's branches are not all counted");
		return;
	}
	count.select = AMD_MICROCODED_OPS;
	count.most = count.least / 2;
	count.least = 0;
	expect_raw_count(check, "microcoded ops", count);
	if (!check->expectations)
		skip(check, "the hypervisor refuses the event");
}
REQUIREMENT(count_extended_event, counting, NEEDS_AMD | NEEDS_BRANCHES,
	    "Bits 35:32 of an event select are part of AMD's event number",
	    "APM, PerfEvtSel; Linux commit 710c47651431");
