/* Whether a counter obeys its own enable bit. */
#include "arch/x86/user.h"
#include "harness/check.h"
#include "pmu/bare/counters.h"

#define WORK 10000

static uint64_t gain_over_work(unsigned counter, bool enabled)
{
	counter_enable(counter, enabled);

	uint64_t before = counter_read(counter);

	user_call(work_exactly, WORK, 0);
	return counter_read(counter) - before;
}

/*
 * SDM and APM: with its own enable clear a counter stands still, whatever the global control. KVM
 * once remembered only the low 8 bits of the fixed control, which hold the enables of two counters.
 * It took fixed counter 2 for stopped already, so that one alone ran on.
 */
static void count_enable_bit(struct check *check)
{
	uint64_t running_on = 0;

	for_each_bit(counter, counters_moved_by_work()) {
		counter_write(counter, 0);
		counter_select(counter, own_event(counter), RING3);
		counters_start(BIT(counter));

		uint64_t while_set = gain_over_work(counter, true);
		uint64_t while_clear = gain_over_work(counter, false);

		counters_reset();
		subject(check, "counter=%s", counter_name(counter));
		record(check, "while_clear=%lu ~while_set=%lu", while_clear, while_set);
		expect_at_least(check, "count while enabled", while_set, 1);
		if (!expect_eq(check, "count while disabled", while_clear, 0))
			running_on |= BIT(counter);
	}
	subject(check, "%s", "");
	if (running_on == BIT(FIRST_FIXED + 2) && is_guest())
		finding(check, "kvm-fixed-counter-runs-on", "running=%#lx", running_on);
}
REQUIREMENT(count_enable_bit, counting, NEEDS_INSTRUCTIONS, "Clearing its enable stops a counter",
	    "SDM, IA32_PERFEVTSELx and IA32_FIXED_CTR_CTRL; APM, PerfEvtSel");
