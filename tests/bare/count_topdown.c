/* Intel's PERF_METRICS, which splits the slots of fixed counter 3 into four shares. */
#include "arch/x86/msr.h"
#include "harness/check.h"
#include "pmu/bare/counters.h"

#define WORK	   100000
#define SHARES	   4
#define WHOLE	   255
#define SHARE_BITS 8
/* Each share is rounded by itself from its own approximate count; perf divides by their sum. */
#define ROUNDING (4 * SHARES)

static bool has_metrics(void)
{
	const struct pmu *pmu = this_pmu();

	/*
	 * On a hybrid CPU the capability speaks for all core types, so Linux goes by the core's
	 * type.
	 */
	if (pmu->cpu.core_type != CORE_UNIFORM && !traits()->may_omit_registers)
		return pmu->cpu.core_type == CORE_PERFORMANCE;
	return pmu->caps.has_perf_capabilities &&
	       pmu_read(IA32_PERF_CAPABILITIES) & PERF_CAPABILITIES_METRICS;
}

/* As in Linux, the counter must be written before the metrics. */
static void clear_metrics(unsigned slots)
{
	counter_zero(slots);
	pmu_write(MSR_PERF_METRICS, 0);
}

static int64_t sum_of_shares(uint64_t metrics)
{
	int64_t sum = 0;

	for (unsigned share = 0; share < SHARES; share++)
		sum += (uint8_t)(metrics >> share * SHARE_BITS);
	return sum;
}

/*
 * SDM: the four low bytes are the retiring, bad speculation, front-end and back-end shares of the
 * slots since both registers were cleared, and add up to 255. No real work has four equal ones.
 */
static void count_topdown(struct check *check)
{
	unsigned slots = first_counter(counters_for(EVENT_SLOTS) & FIXED_COUNTERS);
	uint64_t metrics;
	bool readable;

	if (slots == NO_COUNTER || !has_metrics()) {
		skip(check, "no PERF_METRICS");
		return;
	}
	counter_select(slots, EVENT_SLOTS, RING3);
	do {
		clear_metrics(slots);
		counters_run(BIT(slots) | GLOBAL_CTRL_EN_METRICS, RING3, work_exactly, WORK, 0);
		readable = pmc_read(RDPMC_METRICS, &metrics);
	} while (retry(check,
		       sum_of_shares(metrics) < WHOLE - ROUNDING ||
			       sum_of_shares(metrics) > WHOLE + ROUNDING,
		       ATTEMPTS));

	uint8_t retiring = (uint8_t)metrics;

	record(check, "~slots=%lu ~retiring=%u ~bad_speculation=%lu ~frontend=%lu ~backend=%lu",
	       counter_read(slots), retiring, bits(metrics, 15, 8), bits(metrics, 23, 16),
	       bits(metrics, 31, 24));
	clear_metrics(slots);
	if (!expect_eq(check, "RDPMC faults", !readable, false))
		return;
	expect_range(check, "sum of the shares", sum_of_shares(metrics), WHOLE - ROUNDING,
		     WHOLE + ROUNDING);
	expect_at_least(check, "retiring share", retiring, 1);
	expect_eq(check, "all shares are equal", (uint32_t)metrics == retiring * 0x01010101U,
		  false);
}
REQUIREMENT(count_topdown, counting, NEEDS_INTEL_INTERFACE | NEEDS_COUNTERS,
	    "The top-down shares of the slots add up to the whole",
	    "SDM, Performance Metrics; Linux, icl_get_metrics_event_value()");
