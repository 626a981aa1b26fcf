#include "pmu/perf/placement.h"

#include "pmu/counting.h"
#include "pmu/perf/group.h"
#include "pmu/perf/pmu.h"

#define WORK		    50000
#define TRIED_EVENTS	    (BIT(EVENT_INSTRUCTIONS) | BIT(EVENT_BRANCHES) | BIT(EVENT_CYCLES))
#define FIRST_UPPER_COUNTER 4

static bool group_fits(void)
{
	struct group_counts counts;

	group_start();
	group_stop();
	return group_read(&counts);
}

/*
 * Linux refuses to open a group that is larger than the PMU, and to run a pinned one that does not
 * fit beside others' pinned events. Those were placed first, so they have the lowest counters.
 */
void find_free_counters(void)
{
	struct pmu *pmu = this_pmu();
	/* No fixed counter takes branches. */
	struct perf_event_attr general = core_event(pmu->caps.events[EVENT_BRANCHES].code);

	while (group_size() < pmu->caps.general_count && group_add(general) == 0)
		;

	unsigned driven = group_size();

	while (group_size() && !group_fits())
		group_drop_last();
	this_perf()->held = MASK(driven - group_size());
	pmu->usable = MASK(driven) & ~this_perf()->held & pmu->caps.counters;
	/* With every general counter taken, one more event runs only if its fixed counter is free.
	 */
	for (enum event event = 0; event < EVENT_KINDS && pmu->usable; event++) {
		uint64_t fixed = pmu->caps.events[event].counters & FIXED_COUNTERS;

		if (!fixed || group_add(core_event(pmu->caps.events[event].code)) != 0)
			continue;
		*(group_fits() ? &pmu->usable : &this_perf()->held) |= fixed;
		group_drop_last();
	}
	group_close();
	for (enum event event = 0; event < EVENT_KINDS; event++)
		this_perf()->reachable[event] = counters_for(event);
}

static uint64_t counters_that_count(enum event event)
{
	uint64_t counting = 0;

	for_each_bit(counter, counters_for(event) & GENERAL_COUNTERS) {
		counter_select(counter, event, RING3);
		for (unsigned attempt = 0; attempt < 2 && !(counting & BIT(counter)); attempt++)
			counting |= count_once(counter, RING3, WORK) ? BIT(counter) : 0;
	}
	counters_reset();
	return counting;
}

/*
 * A counter is reached by putting placeholders on all before it, and a host backs each with a real
 * counter. So if the host keeps one for its watchdog, the guest's last counter gets none.
 */
static uint64_t starved(uint64_t counting)
{
	return traits()->may_lack_a_counter && counting
		       ? GENERAL_COUNTERS & ~MASK(64 - (unsigned)__builtin_clzll(counting))
		       : 0;
}

static void withdraw(uint64_t events, uint64_t counters)
{
	for_each_bit(event, events)
		this_pmu()->caps.events[event].counters &= ~counters;
}

void withdraw_silent_counters(struct unit *core)
{
	struct pmu *pmu = this_pmu();
	uint64_t tried = 0;
	uint64_t alive = 0;

	for_each_bit(event, TRIED_EVENTS) {
		uint64_t offered = counters_for(event) & GENERAL_COUNTERS;
		uint64_t counting = counters_that_count(event);

		tried |= offered;
		alive |= counting;
		/*
		 * If no host can be filtering the event, it stays on offer, so that its check
		 * fails.
		 */
		if (offered && !counting &&
		    (traits()->may_filter_events || event == EVENT_INSTRUCTIONS))
			core->silent_events |= BIT(event);
		withdraw(BIT(event) | (event == EVENT_BRANCHES ? BIT(EVENT_CONDITIONALS) : 0),
			 starved(counting));
	}
	if (!alive) {
		core->silent_events = 0;
		return;
	}
	pmu->withdrawn = tried & ~alive;
	if (erratum(ERRATUM_UPPER_COUNTERS_NEED_OS))
		pmu->need_ring0 = pmu->withdrawn & ~MASK(FIRST_UPPER_COUNTER) & ~starved(alive);
	core->dead_counters = pmu->withdrawn & ~pmu->need_ring0 & ~starved(alive);
	withdraw(MASK(EVENT_KINDS), pmu->withdrawn);
	withdraw(core->silent_events, GENERAL_COUNTERS);
}
