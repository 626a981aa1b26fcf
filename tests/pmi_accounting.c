/* One PMI for every N events, from each source, with each of them accounted for. */
#include "harness/audit.h"
#include "harness/platform.h"
#include "lib/format.h"

/* No skid excuses a merged PMI at this period, which is a hundred times what rr allows Zen. */
#define PERIOD_CEILING 10000000
/* A period counts as well above the skid if it is this many times the largest skid measured. */
#define SKID_MARGIN 4

/* The period is prime, so that PMIs fall on every instruction of the loop. */
#define SHORT_PERIOD 10007

#define CLOCK_PERIOD 30000
#define CLOCK_WORK   1500000

static uint64_t periods_for(uint64_t period)
{
	/* Under Linux only the long periods are sure to have no gaps, so they must be many. */
	unsigned quick = traits()->is_a_process ? 100 * ROOMY_PERIOD : 2000000;
	uint64_t affordable = by_effort(quick, 20000000, 1000000000) / period;

	return MAX(MIN(affordable, by_effort(100, MAX_PERIODS, MAX_PERIODS)), 2);
}

static struct ledger sample_every(struct check *check, enum delivery delivery, uint64_t period)
{
	struct sampling sampling = sampling_of_instructions(period, periods_for(period));
	char labels[32];

	sampling.delivery = delivery;
	sampling.may_have_gaps = !options()->period && period < ROOMY_PERIOD;
	format(labels, sizeof(labels), "delivery=%s", delivery_name(delivery));

	struct ledger ledger = expect_clean_ledger(check, labels, sampling);

	headline(check, "%lu of %lu delivered at period %lu, as %s, on CPU %u", ledger.delivered,
		 ledger.expected, period, delivery_name(delivery), platform_cpu());
	if (period >= PERIOD_CEILING)
		expect_eq(check, "merged PMIs", ledger.merged, 0);
	return ledger;
}

/* Lengthens the period until it is well above the skid, where every PMI must come on its own. */
static void sample_default_periods(struct check *check, enum delivery delivery)
{
	sample_every(check, delivery, 1000);
	if (options()->effort != EFFORT_QUICK)
		sample_every(check, delivery, SHORT_PERIOD);
	for (uint64_t period = ROOMY_PERIOD; period <= PERIOD_CEILING; period *= 10) {
		struct ledger ledger = sample_every(check, delivery, period);

		if (!ledger.merged && ledger.max_skid * SKID_MARGIN <= period)
			return;
	}
}

/* SDM and APM: with INT set, each overflow raises an interrupt through LVTPC. */
static void pmi_every_n(struct check *check)
{
	enum delivery last = traits()->has_fixed_vector ? DELIVERY_FIXED : DELIVERY_NMI;

	for (enum delivery delivery = DELIVERY_NMI; delivery <= last; delivery++) {
		if (options()->period)
			sample_every(check, delivery, options()->period);
		else
			sample_default_periods(check, delivery);

		uint64_t cost = handler_instructions(delivery);

		subject(check, "delivery=%s", delivery_name(delivery));
		if (cost)
			record(check, "~handler_instructions=%lu", cost);
	}
}
REQUIREMENT(pmi_every_n, interrupts, NEEDS_SAMPLING | ESSENTIAL,
	    "Exactly one PMI comes for every N instructions, as an NMI and as a fixed vector",
	    "SDM, IA32_PERFEVTSELx and Local Vector Table; APM, PerfEvtSel");

/* Two PMIs are required, since a broken counter might interrupt only once. */
static void expect_instruction_pmis(struct check *check, unsigned counter, uint64_t periods)
{
	struct sampling sampling = sampling_of_instructions(ROOMY_PERIOD / 2, periods);

	sampling.counter = counter;
	expect_pmis_from(check, sampling, 2);
}

/*
 * Even at the highest IPC, ten instructions take a cycle, so this work holds several periods. A
 * core runs at most a few times as fast as its reference clock, and has 4 to 8 slots in a cycle.
 */
static void expect_clock_pmis(struct check *check, unsigned counter, enum event event)
{
	struct sampling sampling = {
		.counter = counter,
		.event = event,
		.period = event == EVENT_SLOTS ? 4 * CLOCK_PERIOD : CLOCK_PERIOD,
		.instructions = event == EVENT_REFERENCE_CYCLES ? 3 * CLOCK_WORK : CLOCK_WORK,
	};

	expect_pmis_from(check, sampling, 2);
}

/* SDM and APM: INT is in every event select, and Linux samples on whichever counter is free. */
static void pmi_each_counter(struct check *check)
{
	uint64_t counters = counters_for(EVENT_INSTRUCTIONS) & GENERAL_COUNTERS;

	if (!counters)
		skip(check, "no general counter offers the event instructions");
	for_each_bit(counter, counters)
		expect_instruction_pmis(check, counter, by_effort(4, 24, 400));
}
REQUIREMENT(pmi_each_counter, interrupts, NEEDS_SAMPLING, "Every general counter can interrupt",
	    "SDM, IA32_PERFEVTSELx; APM, PerfEvtSel");

/* Linux's NMI watchdog and perf's default event both sample cycles. */
static void pmi_cycles(struct check *check)
{
	expect_clock_pmis(check, first_counter(counters_for(EVENT_CYCLES)), EVENT_CYCLES);
}
REQUIREMENT(pmi_cycles, interrupts, NEEDS_PMI | NEEDS_CYCLES, "Cycles can be the source of PMIs",
	    "Linux, kernel/watchdog_perf.c");

/* SDM: each fixed counter has a PMI bit. Linux prefers them for instructions and cycles. */
static void pmi_fixed_counters(struct check *check)
{
	uint64_t counters = counters_moved_by_work() & FIXED_COUNTERS;

	if (!counters)
		skip(check, "no fixed counter for instructions or a clock");
	for_each_bit(counter, counters) {
		if (own_event(counter) == EVENT_INSTRUCTIONS)
			expect_instruction_pmis(check, counter, by_effort(24, 100, MAX_PERIODS));
		else
			expect_clock_pmis(check, counter, own_event(counter));
	}
}
REQUIREMENT(pmi_fixed_counters, interrupts, NEEDS_PMI | NEEDS_UNIT(FIXED),
	    "Fixed counters can be the source of PMIs", "SDM, IA32_FIXED_CTR_CTRL");

/* SDM and APM: a PMI is local. One that went to another CPU is lost here and spurious there. */
static void pmi_all_cpus(struct check *check)
{
	struct sampling sampling =
		sampling_of_instructions(SHORT_PERIOD, by_effort(48, 200, MAX_PERIODS));

	if (meet_other_cpus(check))
		expect_pmis(check, expect_clean_ledger(check, "delivery=nmi", sampling), 2);
}
REQUIREMENT(pmi_all_cpus, interrupts, NEEDS_SAMPLING | NEEDS_TWO_CPUS,
	    "With all CPUs sampling at once, each gets its own PMIs",
	    "SDM and APM, Local Vector Table");
