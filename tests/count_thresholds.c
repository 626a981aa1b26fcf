/* The bits of an event select that turn a count of events into one of cycles. */
#include "harness/raw_count.h"

#define ITERATIONS 10000L
/* Each iteration has a taken branch, and no core takes more than a few in one cycle. */
#define ALL_CYCLES (ITERATIONS / 4)
/* Entering ring 3, and each interrupt's return to it, may be an edge or a cycle of any kind. */
#define HARDLY_ANY (ALL_CYCLES / 10)

#define MISSES	     200
#define TRANSACTIONS 100
#define TXCP_COUNTER 2

static void expect_of_loop(struct check *check, const char *mode, unsigned counter, uint64_t select,
			   int64_t least, int64_t most)
{
	subject(check, "mode=%s", mode);
	expect_raw_count(
		check, mode,
		(struct raw_count){counter, select, work_loop, ITERATIONS, 0, least, most});
}

/* No transaction is promised to commit, and some microcode aborts them all. */
static void expect_cycles_of_transactions(struct check *check, unsigned counter, uint64_t select)
{
	volatile uint64_t *commits = this_pmu()->mixed_buffer;

	*commits = 0;

	int64_t counted = count_raw(check, (struct raw_count){counter, select, work_transactions,
							      TRANSACTIONS, (uintptr_t)commits, 1,
							      INT64_MAX});

	if (counted == COUNT_REFUSED)
		return;
	subject(check, "mode=committed");
	record(check, "select=%#lx ~commits=%lu ~counted=%ld", select, *commits, counted);
	if (*commits)
		expect_at_least(check, "cycles in transactions", counted, 1);
}

/*
 * SDM: IN_TX counts inside transactions only, and IN_TXCP all but the aborted ones. A Linux that
 * does not know the CPU's model drops both bits from an event and counts every cycle, which is no
 * fault of the PMU's: see hsw_hw_config().
 */
static void expect_transaction_bits(struct check *check, uint64_t cycles, uint64_t counters)
{
	if (is_amd() || traits()->is_a_process || !(cpuid(LEAF_FEATURES, 0).ebx & FEATURES_EBX_RTM))
		return;
	expect_of_loop(check, "in_tx", first_counter(counters), cycles | EVTSEL_IN_TX, 0,
		       HARDLY_ANY);
	expect_cycles_of_transactions(check, first_counter(counters), cycles | EVTSEL_IN_TX);
	if (counters & BIT(TXCP_COUNTER))
		expect_of_loop(check, "in_txcp", TXCP_COUNTER, cycles | EVTSEL_IN_TXCP, ALL_CYCLES,
			       INT64_MAX);
}

static void expect_thresholds_of_instructions(struct check *check, unsigned counter)
{
	uint64_t instructions = this_pmu()->caps.events[EVENT_INSTRUCTIONS].code;

	/* Each cycle that counts retires at least two of the loop's instructions. */
	expect_of_loop(check, "pairs", counter, instructions | EVTSEL_CMASK(2), 0,
		       ITERATIONS * LOOP_INSTRUCTIONS / 2 + HARDLY_ANY);
	/* Nothing retires while a load waits for memory, so retiring begins again and again. */
	subject(check, "mode=edges");
	expect_raw_count(check, "edges",
			 (struct raw_count){counter, instructions | EVTSEL_CMASK(1) | EVTSEL_EDGE,
					    work_missing, MISSES,
					    (uintptr_t)this_pmu()->mixed_buffer, 1, INT64_MAX});
}

/*
 * SDM and APM: with a counter mask, a counter adds 1 in each cycle that has at least that many
 * events; inverted, in each that has fewer; with edge, only when such a stretch of cycles begins.
 * Cycles themselves make the cleanest test, since each cycle has exactly one: a mask of 1 is always
 * reached and one of 2 never, and the oldest AMD cores allow no mask above 3. Intel's own list for
 * Nehalem counts total cycles as cycles with an inverted mask of 2.
 */
static void count_thresholds(struct check *check)
{
	uint64_t counters = counters_for(EVENT_CYCLES) & GENERAL_COUNTERS;
	uint64_t cycles = this_pmu()->caps.events[EVENT_CYCLES].code;
	unsigned counter = first_counter(counters);
	struct raw_count plain = {counter, cycles, work_loop, ITERATIONS, 0, ALL_CYCLES, INT64_MAX};

	if (!counters) {
		skip(check, "no general counter offers the event cycles");
		return;
	}
	if (count_raw(check, plain) < ALL_CYCLES) {
		inconclusive(check, "plain cycles are not counted");
		return;
	}
	expect_of_loop(check, "reached", counter, cycles | EVTSEL_CMASK(1), ALL_CYCLES, INT64_MAX);
	expect_of_loop(check, "unreached", counter, cycles | EVTSEL_CMASK(2), 0, HARDLY_ANY);
	expect_of_loop(check, "inverted", counter, cycles | EVTSEL_CMASK(2) | EVTSEL_INV,
		       ALL_CYCLES, INT64_MAX);
	expect_of_loop(check, "no_edges", counter, cycles | EVTSEL_CMASK(1) | EVTSEL_EDGE, 0,
		       HARDLY_ANY);
	if (counters_for(EVENT_INSTRUCTIONS) & BIT(counter))
		expect_thresholds_of_instructions(check, counter);
	expect_transaction_bits(check, cycles, counters);
	if (!check->expectations)
		skip(check, "the hypervisor refuses these bits");
}
REQUIREMENT(
	count_thresholds, counting, NEEDS_CYCLES,
	"The counter mask, invert and edge bits, and those of TSX, choose the cycles that count",
	"SDM, IA32_PERFEVTSELx; APM, PerfEvtSel; Linux, intel_pebs_aliases_core2()");
