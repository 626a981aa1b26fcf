/* Registers of counters that are running, written too wide, or stopped next to their wrap. */
#include "arch/x86/msr.h"
#include "arch/x86/user.h"
#include "harness/check.h"
#include "pmu/bare/trial.h"

#define WORK	50000
#define WRITTEN 0x1000000

struct rewritten {
	int64_t at_once, after_work; /* the counts, less what was written */
};

static struct rewritten write_while_running(unsigned counter)
{
	struct rewritten rewritten;

	counter_zero(counter);
	counter_select(counter, EVENT_INSTRUCTIONS, RING3);
	counters_start(BIT(counter));
	user_call(work_exactly, WORK, 0);
	counter_write(counter, WRITTEN);
	rewritten.at_once = (int64_t)counter_read(counter) - WRITTEN;
	user_call(work_exactly, WORK, 0);
	rewritten.after_work = (int64_t)counter_read(counter) - WRITTEN;
	counters_reset();
	return rewritten;
}

/*
 * Linux's handler for AMD reloads a counter that is running. KVM keeps a count in two parts, its
 * own and the host event's, and until Linux 5.6 a write on Intel replaced only one: the events from
 * before the write came back. Only ring 3 is counted, so the write should read back as it is.
 * That relies on the ring filter, so this runs after count_ring_filters.
 */
static void counter_write_running(struct check *check)
{
	uint64_t counters = counters_for(EVENT_INSTRUCTIONS);

	for_each_bit(counter, BIT(first_counter(counters)) | (counters & FIXED_COUNTERS)) {
		struct rewritten seen;

		do
			seen = write_while_running(counter);
		while (retry(check, seen.at_once || seen.after_work < WORK, 2 * ATTEMPTS));
		subject(check, "counter=%s", counter_name(counter));
		record(check, "instructions=%d at_once=%ld ~after_work=%ld", WORK, seen.at_once,
		       seen.after_work);
		expect_eq(check, "count beyond what was written", seen.at_once, 0);
		expect_at_least(check, "instructions counted afterwards", seen.after_work, WORK);
	}
}
REQUIREMENT(counter_write_running, counting, NEEDS_EXACT_COUNTS,
	    "A write to a running counter replaces its count, and it counts on",
	    "Linux, x86_pmu_handle_irq() and commit 4400cf546b4b");

/*
 * SDM: the bits of IA32_A_PMCx above the counter's width are reserved. KVM answers them with #GP,
 * and kvm-unit-tests requires that. Nothing says that every core and hypervisor rejects them, so
 * elsewhere it is only recorded.
 */
static void counter_too_wide(struct check *check)
{
	const struct pmu *pmu = this_pmu();
	uint64_t counters = pmu->usable & GENERAL_COUNTERS;
	uint64_t accepting = 0;

	if (!counters || pmu->cpu.vendor != VENDOR_INTEL || !pmu->caps.full_width_writes ||
	    pmu->caps.general_width >= 64) {
		skip(check, "no full-width writes with reserved bits");
		return;
	}
	for_each_bit(counter, counters) {
		if (msr_write(counter_msr(counter), ~counter_mask(counter)))
			accepting |= BIT(counter);
	}
	record(check, "counters=%#lx accepting=0x%lx", counters, accepting);
	if (!is_under_kvm())
		skip(check, "only KVM is known to reject every such write");
	else
		expect_bits(check, "counters that take bits above their width", accepting, 0);
}
REQUIREMENT(counter_too_wide, registers, NEEDS_COUNTERS | NEEDS_INTEL_INTERFACE,
	    "Under KVM, a full-width write with bits above the counter's width faults",
	    "SDM, Full-Width Writes to Performance Counter Registers; Linux, intel_pmu_set_msr()");

/*
 * SDM and APM: a status bit is set by its own counter's overflow. Linux's handler for Zen 4 warns
 * of bits of counters that are not in use. Here all others stand one event from their wrap, held by
 * the global control, while one counter overflows and is served.
 */
static void global_status_idle(struct check *check)
{
	struct trial trial = instruction_trial(ROOMY_PERIOD);
	uint64_t idle = counters_moved_by_work() & ~trial.counters;

	if (!idle) {
		skip(check, "only one counter counts");
		return;
	}
	for_each_bit(counter, idle) {
		counter_select(counter, own_event(counter), RING3 | EVTSEL_INT);
		counter_arm(counter, 1);
	}
	trial_arm(&trial, EVENT_INSTRUCTIONS, RING3);
	trial_open(&trial);
	trial_run(&trial, RING3, trial.period + trial.period / 2);

	uint64_t status = trial.status_seen | status_read();

	trial_close();
	record(check, "idle=%#lx flagged=0x%lx", idle, status & idle);
	if (expect_bits(check, "status of the idle counters", status & idle, 0) &&
	    !(status & trial.counters))
		inconclusive(check, "the running counter's overflow set no status bit either");
}
REQUIREMENT(global_status_idle, registers, NEEDS_GLOBAL_REGISTERS | NEEDS_SAMPLING,
	    "A counter that is stopped next to its wrap keeps its status bit clear",
	    "SDM, Architectural Performance Monitoring Version 2; Linux, amd_pmu_v2_handle_irq()");
