/*
 * This file counts through perf. Linux assigns counters in order, so to reach a given counter,
 * placeholder events that count nothing occupy those before it.
 */
#include "pmu/perf/group.h"
#include "pmu/perf/pmu.h"

static _Thread_local struct {
	uint64_t selects[MAX_COUNTERS];
	uint64_t opened; /* The group has these counters, not counting its placeholders. */
	unsigned members[MAX_COUNTERS];
	uint64_t counts[MAX_COUNTERS];
	struct group_counts last_read;
} state;

static void close_group(void)
{
	group_close();
	state.opened = 0;
	state.last_read = (struct group_counts){0};
}

void counter_select_raw(unsigned counter, uint64_t select)
{
	close_group();
	state.selects[counter] = select;
}

void counters_reset(void)
{
	close_group();
}

unsigned counter_member(unsigned counter)
{
	return state.members[counter];
}

static uint64_t candidates(uint64_t code)
{
	for (enum event event = 0; event < EVENT_KINDS; event++) {
		if (this_pmu()->caps.events[event].code == code)
			return this_perf()->reachable[event];
	}
	return this_pmu()->usable & GENERAL_COUNTERS;
}

bool counters_open(uint64_t counters, unsigned sampler, const struct perf_event_attr *sampling)
{
	uint64_t code = state.selects[first_counter(counters)] & ~BOTH_RINGS;
	uint64_t missing = counters;

	close_group();
	for (unsigned turn = 0; turn < MAX_COUNTERS && missing; turn++) {
		unsigned counter = (FIRST_FIXED + turn) % MAX_COUNTERS;
		bool wanted = counters & BIT(counter);
		struct perf_event_attr event = core_event(wanted ? state.selects[counter] : code);

		if (!wanted && !(candidates(code) & BIT(counter)))
			continue;
		if (counter == sampler) {
			event.sample_period = sampling->sample_period;
			event.sample_type = sampling->sample_type;
			event.context_switch = sampling->context_switch;
		}
		state.members[counter] = group_size();
		if (!perf_allowed(group_add(event), "an event"))
			return false;
		missing &= ~BIT(counter);
	}
	state.opened = counters;
	return true;
}

void counter_zero(unsigned counter)
{
	state.counts[counter] = 0;
}

uint64_t counter_read(unsigned counter)
{
	return state.counts[counter];
}

void counters_run(uint64_t counters, uint64_t ring, workload_function work, uint64_t a, uint64_t b)
{
	struct group_counts now;

	(void)ring;
	if (perf_disturbance() ||
	    (state.opened != counters && !counters_open(counters, NO_COUNTER, NULL)))
		return;
	group_start();
	work(a, b);
	group_stop();
	if (!group_read(&now)) {
		perf_disturbed("another user of the PMU took the counters");
		return;
	}
	for_each_bit(counter, counters) {
		unsigned member = state.members[counter];

		state.counts[counter] += now.counts[member] - state.last_read.counts[member];
	}
	state.last_read = now;
}
