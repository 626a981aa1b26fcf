/*
 * Retired conditional branches. rr measures a program's progress in them, because interrupts and
 * page faults add none, and replays up to an event by asking for a PMI just before it.
 */
#include "harness/audit.h"
#include "harness/known_count.h"

/* rr's own test of the counter uses about as many branches. */
#define PERIOD 500

/*
 * The event is not architectural. A hypervisor may withhold it, or show a CPU model whose code for
 * it means something else on the real one. That breaks no promise, but rr cannot work there.
 */
static bool is_withheld(struct check *check)
{
	struct counting calls = counting_of(EVENT_CONDITIONALS, &workload_calls, CALL_ITERATIONS);

	if (!traits()->may_filter_events || this_pmu()->drops_events)
		return false;
	calls.least = calls.most = known_events(&calls);

	int64_t counted = count_events(calls).events;

	if (counted == calls.least)
		return false;
	finding(check, "guest-lacks-branch-event", "expected=%ld ~counted=%ld", calls.least,
		counted);
	skip(check, "the hypervisor does not provide the event");
	return true;
}

/*
 * By the vendors' event lists, conditional branches count whether taken or not, and calls, returns
 * and jumps do not.
 */
static void count_conditional(struct check *check)
{
	if (!is_withheld(check))
		expect_known_count_everywhere(check, EVENT_CONDITIONALS);
}
REQUIREMENT(count_conditional, counting, NEEDS_CONDITIONALS,
	    "Conditional branches, and no others, count exactly, as rr needs",
	    "Intel, BR_INST_RETIRED.COND; AMD, PMCx0D1; rr, PerfCounters.cc");

/* Zen's skid can span all these periods, so only one PMI is required. rr needs `max_skid` small. */
static void pmi_conditional(struct check *check)
{
	uint64_t branches = by_effort(4, 24, 400) * PERIOD + PERIOD / 2;
	struct sampling sampling = {
		.counter = first_counter(counters_for(EVENT_CONDITIONALS)),
		.event = EVENT_CONDITIONALS,
		.period = PERIOD,
		.instructions = branches * LOOP_INSTRUCTIONS,
	};

	if (!is_withheld(check))
		expect_pmis_from(check, sampling, 1);
}
REQUIREMENT(pmi_conditional, interrupts, NEEDS_PMI | NEEDS_CONDITIONALS,
	    "Conditional branches can be the source of PMIs, as rr needs",
	    "SDM, IA32_PERFEVTSELx; APM, PerfEvtSel; rr, PerfCounters.cc");
