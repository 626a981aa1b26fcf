/* A counter that overflows on the very last event, and so rests at exactly 0. */
#include "arch/x86/user.h"
#include "harness/check.h"
#include "pmu/bare/trial.h"
#include "pmu/counting.h"

#define WORK	    2000
#define STORM	    32
#define AFTER_WRITE 8

struct at_zero {
	unsigned counter, witness;
	uint64_t first_value, first_witness;
};

/* A ring-3 count stands still once the work has left ring 3, so skid adds nothing to it. */
static void overflow_on_last_event(struct trial *trial, struct at_zero *state)
{
	uint64_t counters = trial->counters;

	state->first_value = UINT64_MAX;
	trial->context = state;
	trial->period = ROOMY_PERIOD;
	trial_arm(trial, EVENT_INSTRUCTIONS, RING3);
	counter_arm(state->counter, WORK + this_pmu()->ring3_overhead);
	if (state->witness != NO_COUNTER) {
		counter_write(state->witness, 0);
		counter_select(state->witness, EVENT_INSTRUCTIONS, RING3);
		counters |= BIT(state->witness);
	}
	trial_open(trial);
	counters_start(counters);
	user_call(work_exactly, WORK, 0);
	trial_await(trial, 1);
	delivery_settle();

	/* Intel may hold the PMI for one more event; it must not turn up in a later check. */
	if (!trial->interrupts) {
		user_call(work_exactly, WORK, 0);
		trial_await(trial, 1);
	}
	trial_close();
}

static void note_first_entry(struct trial *trial)
{
	struct at_zero *state = trial->context;

	if (trial->interrupts > 1)
		return;
	state->first_value = counter_read(state->counter);
	if (state->witness != NO_COUNTER)
		state->first_witness = counter_read(state->witness);
}

static void end_storm(struct trial *trial)
{
	note_first_entry(trial);
	if (trial->interrupts == STORM)
		counter_write(((struct at_zero *)trial->context)->counter, 1);
}

/*
 * Some Intel cores raise PMIs without end while an overflowed counter reads 0. A handler that does
 * not reload it then never gets out; Xen's driver ends that by writing 1. We let the counter wrap
 * on the last event of ring 3, and leave it. A storm is only a finding, but one that the write does
 * not end fails. If the counter never came to rest at 0, nothing was tried.
 */
static void pmi_at_zero(struct check *check)
{
	struct at_zero state = {instruction_counter(), NO_COUNTER, 0, 0};
	struct trial trial;

	do {
		trial = (struct trial){
			.counters = BIT(state.counter),
			.omitted = STEP_RELOAD,
			.cap = STORM + AFTER_WRITE,
			.on_entry = end_storm,
		};
		overflow_on_last_event(&trial, &state);
	} while (retry(check, state.first_value != 0, 2 * ATTEMPTS));

	record(check, "~rested_at_zero=%d ~interrupts=%u", state.first_value == 0,
	       trial.interrupts);
	if (trial.interrupts >= STORM)
		finding(check, "pmi-loop-at-zero", "~interrupts=%u ended_by_write=%d",
			trial.interrupts, trial.interrupts < trial.cap);
	else if (state.first_value != 0)
		inconclusive(check,
			     trial.interrupts ? "the counter never rested at 0" : "no PMI came");
	expect_at_most(check, "PMIs after writing 1",
		       trial.interrupts - MIN(trial.interrupts, STORM), AFTER_WRITE - 1);
}
REQUIREMENT(pmi_at_zero, interrupts, NEEDS_SAMPLING | NEEDS_NO_DROPS,
	    "If a counter at 0 interrupts without end, writing 1 ends it",
	    "Xen, handle_pmc_quirk() in vpmu_intel.c");

/*
 * Because of that storm, Xen writes 1 to a counter that it finds at 0 after a PMI. The guest then
 * sees one event too many. We run two counters on one event and let only one of them interrupt. An
 * interrupt adds to both alike, so if the interrupting counter ends up ahead, something wrote to
 * it.
 */
static void overcount_pmis(struct check *check)
{
	uint64_t counters = counters_for(EVENT_INSTRUCTIONS);
	struct at_zero state = {.counter = first_counter(counters)};
	unsigned overflows = by_effort(6, 12, 100);
	unsigned rests = 0;
	unsigned gains = 0;

	state.witness = first_counter(counters & ~BIT(state.counter));
	if (state.witness == NO_COUNTER) {
		skip(check, "only one counter offers the event instructions");
		return;
	}
	for (unsigned i = 0; i < overflows; i++) {
		struct trial trial = {.counters = BIT(state.counter), .on_entry = note_first_entry};

		overflow_on_last_event(&trial, &state);
		if (!trial.interrupts || state.first_witness != WORK + this_pmu()->ring3_overhead)
			continue;
		rests++;
		gains += state.first_value == 1;
	}
	if (!rests)
		inconclusive(check, "no PMI came with the last event");
	record(check, "overflows=%u ~gains=%u", overflows, gains);
	if (gains && is_guest())
		finding(check, "xen-pmi-overcount", "overflows=%u ~gains=%u", overflows, gains);
}
OBSERVATION(overcount_pmis, interrupts, NEEDS_SAMPLING | NEEDS_NO_DROPS | NEEDS_INTEL_INTERFACE,
	    "Whether a PMI adds an event to a counter that rests at 0");
