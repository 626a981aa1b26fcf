/* An overflow on each side of an instruction that a hypervisor carries out itself, and on it. */
#include "harness/check.h"
#include "pmu/bare/trial.h"
#include "tests/bare/trapped.h"

/* A place is the distance of the overflow from the instruction, in events. */
#define FIRST_PLACE (-2)
#define LAST_PLACE  2
#define SHORT_START 8
#define FAR_PERIOD  (4UL * ROOMY_PERIOD)

struct course {
	struct trial trial;
	unsigned counter;
	uint64_t before; /* the events from the start to the instruction */
	bool doubles;	 /* An overflow just before the instruction gave two PMIs. */
};

/* This is not inlined, so that the same instructions lead to the work each time. */
__attribute__((noinline)) static uint64_t start_and_work(unsigned counter, workload_function work,
							 uint64_t first, uint64_t second)
{
	counters_start(BIT(counter));
	return work(first, second);
}

/* An RDPMC stands in for the instruction, to read its distance. Interrupts only add to that. */
static uint64_t events_before(unsigned counter)
{
	uint64_t least = UINT64_MAX;

	for (unsigned attempt = 0; attempt < ATTEMPTS; attempt++) {
		counter_write(counter, 1);

		uint64_t read = start_and_work(counter, trapped_workloads[TRAPPED_RDPMC].run, 1,
					       rdpmc_index(counter));

		counters_stop();
		least = MIN(least, read - 1);
	}
	return least;
}

static unsigned pmis_of(struct course *course, uint64_t distance, workload_function work,
			uint64_t first, uint64_t second)
{
	course->trial.interrupts = course->trial.unflagged = 0;
	counter_arm(course->counter, distance);
	start_and_work(course->counter, work, first, second);
	if (!course->trial.interrupts)
		delivery_settle();
	counters_stop();
	return course->trial.interrupts;
}

/* Haswell's and Nehalem's hosts refuse a period below 32, which KVM asks for after the exit. */
static bool short_periods_work(struct course *course)
{
	return pmis_of(course, SHORT_START, work_exactly, PLAIN_LAPS, 0);
}

static void try_places(struct check *check, struct course *course, enum trapped_kind kind,
		       int last_due)
{
	const struct workload *workload = &trapped_workloads[kind];
	uint64_t argument = trapped_argument(kind);

	for (int place = FIRST_PLACE; place <= LAST_PLACE; place++) {
		bool is_due = !traits()->shares_cpu || (place >= 0 && place <= last_due);
		unsigned pmis;

		do
			pmis = pmis_of(course, course->before + 1 + place, workload->run, 1,
				       argument);
		while (retry(check, pmis > 1 || course->trial.unflagged || (is_due && !pmis),
			     2 * ATTEMPTS));
		if (place < 0 && traits()->shares_cpu) {
			course->doubles |= pmis > 1;
			continue;
		}
		subject(check, "counter=%s instruction=%s place=%d", counter_name(course->counter),
			workload->name, place);
		expect_range(check, "PMIs", pmis, is_due, 1);
		expect_eq(check, "PMIs with no status bit", course->trial.unflagged, 0);
	}
}

static void try_kinds(struct check *check, unsigned counter, enum event event, uint64_t kinds)
{
	struct course course = {
		{.counters = BIT(counter), .period = FAR_PERIOD}, counter, 0, false};

	trial_arm(&course.trial, event, RING0);
	course.before = events_before(counter);
	trial_open(&course.trial);

	bool short_periods = short_periods_work(&course);

	if (course.before < PLAIN_LAPS || course.before > ROOMY_PERIOD) {
		inconclusive(check, "RDPMC of %s does not show the work", counter_name(counter));
		kinds = 0;
	}
	for_each_bit(kind, kinds)
		try_places(check, &course, kind, short_periods ? LAST_PLACE : 0);
	trial_close();
	subject(check, "counter=%s event=%s", counter_name(counter), event_name(event));
	record(check, "kinds=%u short_periods=%d doubled_before=%d", count_bits(kinds),
	       short_periods, course.doubles);
}

/*
 * KVM finds an overflow in one of three ways: by the host's PMI, as it adds an emulated
 * instruction, or in the host's event that it then sets up for the last few events. Each must give
 * one PMI. An overflow just before the exit is still on its way during the exit. A guest may lose
 * it, and Linux 6.1 finds it in two of those ways, so in a guest that case is only recorded.
 */
static void pmi_around_trapped(struct check *check)
{
	uint64_t kinds = trapped_kinds();

	if (exits_overcount()) {
		skip(check, "on an Atom host, no overflow can be placed next to an exit");
		return;
	}
	try_kinds(check, instruction_counter(), EVENT_INSTRUCTIONS, kinds);
	for_each_bit(counter, counters_for(EVENT_INSTRUCTIONS) & FIXED_COUNTERS &
				      ~BIT(instruction_counter()))
		try_kinds(check, counter, EVENT_INSTRUCTIONS, BIT(TRAPPED_CPUID));
	if (kinds & BIT(TRAPPED_FORCED_JUMP) && counters_for(EVENT_BRANCHES))
		try_kinds(check, first_counter(counters_for(EVENT_BRANCHES)), EVENT_BRANCHES,
			  BIT(TRAPPED_FORCED_JUMP));
}
REQUIREMENT(pmi_around_trapped, interrupts, NEEDS_SAMPLING | NEEDS_NO_DROPS,
	    "One PMI comes for an overflow on or next to CPUID, RDMSR, WRMSR or RDPMC",
	    "SDM, IA32_PERFEVTSELx; APM, PerfEvtSel; Linux, reprogram_counter()");
