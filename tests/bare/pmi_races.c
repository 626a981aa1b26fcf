/* Overflows at awkward moments: together, inside the handler, and just before a stop. */
#include "arch/x86/apic.h"
#include "harness/check.h"
#include "pmu/bare/trial.h"
#include "tests/bare/pmi_control.h"

#define PAIR_PERIODS 3

struct pair {
	unsigned first, second;
	uint64_t head_start; /* The second counter wraps this many events before the first. */
};

static bool pair_is_clean(const struct trial *trial, struct pair pair)
{
	return trial->served[pair.first] == PAIR_PERIODS &&
	       trial->served[pair.second] == PAIR_PERIODS &&
	       trial->empty <= trial->served_together &&
	       (!pair.head_start || !trial->served_together) &&
	       (!trial->unflagged || traits()->may_delay_status);
}

static bool works_alone(unsigned counter)
{
	struct trial trial = {.counters = BIT(counter), .period = ROOMY_PERIOD};

	trial_perform(&trial, EVENT_INSTRUCTIONS, PAIR_PERIODS * trial.period + trial.period / 2);
	return trial.served[counter] + trial.merged >= PAIR_PERIODS;
}

static void overflow_pair(struct check *check, const char *mode, struct pair pair)
{
	struct trial trial;

	do {
		trial = (struct trial){.counters = BIT(pair.first) | BIT(pair.second),
				       .period = (uint64_t)2 * ROOMY_PERIOD};
		trial_arm(&trial, EVENT_INSTRUCTIONS, RING3);
		counter_arm(pair.second, trial.period - pair.head_start);
		trial_open(&trial);
		trial_run(&trial, RING3, PAIR_PERIODS * trial.period + trial.period / 4);
		trial_close();
	} while (retry(check, !pair_is_clean(&trial, pair), 2 * ATTEMPTS));

	subject(check, "mode=%s", mode);
	record(check, "expected=%d ~served=%u ~interrupts=%u ~empty=%u ~unflagged=%u",
	       2 * PAIR_PERIODS, trial_total_served(&trial), trial.interrupts, trial.empty,
	       trial.unflagged);
	if (!pair_is_clean(&trial, pair) && trial.empty <= trial.served_together &&
	    works_alone(pair.first) && works_alone(pair.second) &&
	    excused_by(check, ERRATUM_PMI_LOST_WITH_TWO_COUNTERS))
		return;
	expect_eq(check, "overflows of the first counter", trial.served[pair.first], PAIR_PERIODS);
	expect_eq(check, "overflows of the second counter", trial.served[pair.second],
		  PAIR_PERIODS);
	expect_at_most(check, "empty interrupts", trial.empty, trial.served_together);
	if (pair.head_start)
		expect_eq(check, "overflows with no PMI of their own", trial.served_together, 0);
	/* KVM sets the status from the host's PMI, which may come after the wrap shows. */
	if (!traits()->may_delay_status)
		expect_eq(check, "overflows with no status bit", trial.unflagged, 0);
}

/*
 * Linux's handlers serve every overflowed counter on one PMI, and excuse one empty NMI for each
 * that they served early. Half a period apart, each overflow needs an interrupt of its own.
 */
static void pmi_two_counters(struct check *check)
{
	uint64_t counters = counters_for(EVENT_INSTRUCTIONS);
	struct pair pair = {.first = first_counter(counters)};

	pair.second = first_counter(counters & ~BIT(pair.first));
	if (pair.second == NO_COUNTER) {
		skip(check, "only one counter offers the event instructions");
		return;
	}
	overflow_pair(check, "together", pair);
	pair.head_start = ROOMY_PERIOD;
	overflow_pair(check, "apart", pair);
}
REQUIREMENT(pmi_two_counters, interrupts, NEEDS_SAMPLING,
	    "Two counters that overflow together, or in turn, are both served",
	    "Linux, intel_pmu_handle_irq() and amd_pmu_handle_irq()");

#define INNER_PERIOD 1000

/* The first NMI is one that we sent. It makes the counter overflow, for a second NMI to find. */
static void overflow_inside(struct trial *trial)
{
	uint64_t *counters = trial->context;

	if (trial->interrupts == 1)
		counters_run(*counters, RING0, work_exactly, ROOMY_PERIOD, 0);
	else
		trial->counters = *counters;
}

/* SDM and APM: NMIs are blocked until the handler's IRET, and one is held until then. */
static void pmi_inside_handler(struct check *check)
{
	unsigned counter = instruction_counter();
	uint64_t counters = BIT(counter);
	struct trial trial;

	do {
		trial = (struct trial){
			.period = ROOMY_PERIOD,
			/* Until the second NMI, nothing may take the first one's evidence away. */
			.omitted = STEP_CLEAR_STATUS | STEP_UNMASK,
			.on_entry = overflow_inside,
			.context = &counters,
		};
		counter_arm(counter, INNER_PERIOD);
		counter_select(counter, EVENT_INSTRUCTIONS, RING0 | EVTSEL_INT);
		trial_open(&trial);
		apic_send_self_nmi();
		trial_await(&trial, 2);
		trial_close();
	} while (retry(check, trial.served[counter] != 1, ATTEMPTS));
	record(check, "delivered=%u", trial.served[counter]);
	expect_eq(check, "PMIs after the handler returned", trial.served[counter], 1);
}
REQUIREMENT(pmi_inside_handler, interrupts, NEEDS_SAMPLING,
	    "An overflow inside an NMI handler interrupts once that has returned",
	    "SDM, Handling Multiple NMIs; Linux, kernel/nmi.c");

#define LATE_WORK 2000
/*
 * The way into and out of the work is longer than these 8, so the wrap comes a few instructions
 * before the stop.
 */
#define LATE_PERIOD (LATE_WORK + 8)

static bool counter_is_running(unsigned counter)
{
	uint32_t control = this_pmu()->caps.global.control;

	return control ? pmu_read(control) & BIT(counter) : counters_enabled(BIT(counter));
}

static void note_if_late(struct trial *trial)
{
	*(unsigned *)trial->context += !counter_is_running(first_counter(trial->counters));
}

struct stops {
	unsigned overflows, interrupts, late;
};

static struct stops overflow_before_stops(unsigned count)
{
	struct stops stops = {0};
	struct trial trial = {
		.counters = BIT(instruction_counter()),
		.period = ROOMY_PERIOD,
		.cap = 4 * count,
		.on_entry = note_if_late,
		.context = &stops.late,
	};

	trial_arm(&trial, EVENT_INSTRUCTIONS, RING0);
	trial_open(&trial);
	for (unsigned stop = 0; stop < count; stop++) {
		unsigned counter = first_counter(trial.counters);
		unsigned interrupts = trial.interrupts;
		unsigned served = trial.served[counter];

		counter_arm(counter, LATE_PERIOD);
		counters_run(trial.counters, RING0, work_exactly, LATE_WORK, 0);
		trial_await(&trial, interrupts + 1);
		stops.overflows += counter_wrapped(counter, counter_read(counter)) ||
				   trial.served[counter] != served;
	}
	trial_close();
	stops.interrupts = trial.interrupts;
	return stops;
}

/*
 * A PMI takes time to arrive, and on AMD stopping the counter does not recall it. The handler then
 * runs with nothing enabled, and a careless one calls the NMI unknown. Linux waits for one NMI
 * after such a stop, and no more. We let a counter wrap a few instructions before its stop. That
 * the NMI is late, or under KVM never comes, is an observation; a second one fails.
 */
static void pmi_late(struct check *check)
{
	struct stops stops;

	do
		stops = overflow_before_stops(by_effort(24, 64, 1000));
	while (retry(check, stops.interrupts > stops.overflows, ATTEMPTS));
	record(check, "~overflows=%u ~delivered=%u ~late=%u", stops.overflows, stops.interrupts,
	       stops.late);
	if (!stops.overflows) {
		inconclusive(check, "the counter never overflowed");
		return;
	}
	if (!stops.interrupts)
		need_plain_pmi(check, instruction_counter(), RING0);
	/* An occasional late PMI is only a long skid, which pmi_skid names. */
	if (expect_at_most(check, "PMIs", stops.interrupts, stops.overflows) && is_amd() &&
	    stops.late >= stops.overflows / 2)
		finding(check, "amd-late-pmi", "~overflows=%u ~late=%u", stops.overflows,
			stops.late);
}
REQUIREMENT(pmi_late, interrupts, NEEDS_SAMPLING,
	    "An overflow just before the stop brings at most one PMI, early or late",
	    "Linux, amd_pmu_wait_on_overflow()");
