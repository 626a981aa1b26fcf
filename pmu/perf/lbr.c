/* Branch records through perf: samples that come with a branch stack, as in perf record -b. */
#include <stdlib.h>

#include "lib/format.h"
#include "pmu/lbr_sampling.h"
#include "pmu/perf/group.h"
#include "pmu/perf/pmu.h"
#include "pmu/perf/ring.h"
#include "pmu/perf/system.h"

/* The period is prime, so that the samples fall all over the workload's loop. */
#define PERIOD 20011

/* A sample is the number of entries, and then each one's source, target and flags. */
#define ENTRY_WORDS 3

/*
 * Since Linux 6.1, bits 25:24 of an entry's flags have this value for a branch on the wrong path.
 */
#define WRONG_PATH 1

/* perf has no filter for direct jumps. */
static const uint64_t filters[BRANCH_KINDS] = {
	[BRANCH_CONDITIONAL] = PERF_SAMPLE_BRANCH_COND,
	[BRANCH_CALL] = PERF_SAMPLE_BRANCH_CALL,
	[BRANCH_INDIRECT_CALL] = PERF_SAMPLE_BRANCH_IND_CALL,
	[BRANCH_RETURN] = PERF_SAMPLE_BRANCH_ANY_RETURN,
	[BRANCH_INDIRECT_JUMP] = PERF_SAMPLE_BRANCH_IND_JUMP,
};

static int open_with_branches(uint64_t kinds)
{
	struct perf_event_attr event =
		core_event(this_pmu()->caps.events[EVENT_INSTRUCTIONS].code | RING3);

	event.sample_period = PERIOD;
	event.sample_type = PERF_SAMPLE_BRANCH_STACK;
	event.branch_sample_type =
		PERF_SAMPLE_BRANCH_USER |
		(kinds == ALL_BRANCHES ? PERF_SAMPLE_BRANCH_ANY : filters[__builtin_ctzll(kinds)]);
	return group_add(event);
}

static void decode(const uint64_t *fields, struct branch_stack *stack)
{
	stack->count = stack->discarded = 0;
	for (uint64_t i = 0; i < MIN(fields[0], MAX_BRANCHES); i++) {
		const uint64_t *entry = fields + 1 + i * ENTRY_WORDS;

		if (bits(entry[2], 25, 24) == WRONG_PATH)
			stack->discarded++;
		else
			stack->newest_first[stack->count++] = (struct branch){entry[0], entry[1]};
	}
}

static struct precise_run sample_stacks(const struct precise_sampling *sampling)
{
	uint64_t laps = (sampling->wanted * PERIOD + PERIOD / 2) / BRANCHES_LAP_INSTRUCTIONS;
	struct precise_run run = {.wanted = sampling->wanted};
	struct branch_stack stack;

	if (perf_allowed(open_with_branches(sampling->branch_kinds), "a branch stack") &&
	    group_sample(work_branches, laps, 0)) {
		for (struct ring_record record; ring_next(&record);) {
			if (record.header.type != PERF_RECORD_SAMPLE)
				continue;
			run.samples++;
			decode(record.fields, &stack);
			sampling->take(&(struct precise_sample){.branches = &stack},
				       sampling->context);
		}
		if (!run.samples)
			perf_disturbed("no sample came, and so no branch stack");
	}
	group_close();
	return run;
}

static unsigned depth_told(void)
{
	char line[16];

	if (!read_line(line, sizeof(line), PMU_DEVICES "/cpu/caps/branches") &&
	    !read_line(line, sizeof(line), PMU_DEVICES "/cpu_core/caps/branches"))
		return 0;
	return MIN(strtoul(line, NULL, 10), MAX_BRANCHES);
}

static void probe_lbr(struct unit *unit)
{
	struct lbr_abilities *lbr = &this_pmu()->lbr;

	if (perf_denies(unit))
		return;

	int refusal = open_with_branches(ALL_BRANCHES);

	group_close();
	if (refusal) {
		unit_conclude_hidden(unit, "Linux offers no LBR");
		return;
	}
	lbr->depth = depth_told();
	lbr->separable = separable_branches(&this_pmu()->cpu, lbr->depth) & ~BIT(BRANCH_JUMP);
	if (lbr->depth)
		format(unit->layout, sizeof(unit->layout), "depth=%u", lbr->depth);
	lbr_try(unit);
	perf_excuse_if_disturbed(unit);
}
UNIT_DRIVER(lbr, .probe = probe_lbr, .sample = sample_stacks);
