/* The global control and status registers of Intel's version 2 and AMD's PerfMonV2. */
#include "arch/x86/msr.h"
#include "harness/check.h"
#include "pmu/bare/trial.h"
#include "pmu/counting.h"

#define WORK	     10000
#define SHORT_PERIOD 1000

#define NEEDS_GLOBAL_COUNTING (NEEDS_INSTRUCTIONS | NEEDS_GLOBAL_REGISTERS)

/* SDM: a counter runs only while both its own enable and its global bit are set. */
static void global_control(struct check *check)
{
	uint64_t counters = counters_moved_by_work();

	for_each_bit(counter, counters) {
		counter_select(counter, own_event(counter), RING3);
		counter_write(counter, 0);
		counters_run(counters & ~BIT(counter), RING3, work_exactly, WORK, 0);

		uint64_t while_clear = counter_read(counter);
		uint64_t while_set = count_once(counter, RING3, WORK);

		counters_reset();
		subject(check, "counter=%s", counter_name(counter));
		record(check, "while_clear=%lu ~while_set=%lu", while_clear, while_set);
		expect_eq(check, "count with its bit clear", while_clear, 0);
		expect_at_least(check, "count with its bit set", while_set, 1);
	}
}
REQUIREMENT(global_control, registers, NEEDS_GLOBAL_COUNTING,
	    "Each bit of the global control gates its own counter",
	    "SDM, Architectural Performance Monitoring Version 2; Linux, amd_pmu_v2_enable_all()");

static uint64_t overflow_bits(void)
{
	return status_read() & this_pmu()->caps.counters;
}

/* The run goes well past the wrap, since under KVM the bit comes with the host's own PMI. */
static uint64_t status_after_overflow(struct check *check, unsigned counter)
{
	uint64_t status;

	counter_select(counter, own_event(counter), RING3);
	do {
		counter_arm(counter, SHORT_PERIOD);
		counters_run(BIT(counter), RING3, work_exactly, ROOMY_PERIOD, 0);
		status = overflow_bits();
	} while (retry(check, !status, ATTEMPTS));
	return status;
}

/* Xen's copy of the status changes only with a PMI. Linux always sets INT, and never notices. */
static uint64_t status_after_pmi(unsigned counter)
{
	struct trial trial = {.counters = BIT(counter),
			      .period = ROOMY_PERIOD,
			      .omitted = STEP_CLEAR_STATUS | STEP_UNMASK};

	trial_arm(&trial, own_event(counter), RING3);
	counter_arm(counter, SHORT_PERIOD);
	trial_open(&trial);
	trial_run(&trial, RING3, ROOMY_PERIOD);
	delivery_close();
	return overflow_bits();
}

/*
 * SDM: an overflow sets its status bit, with or without INT, until software resets that bit. For
 * AMD the promise rests on Linux's handler, which always sets INT.
 */
static void global_status(struct check *check)
{
	uint64_t counters = counters_moved_by_work();
	uint64_t needing_int = 0;

	for_each_bit(counter, counters) {
		uint64_t status = status_after_overflow(check, counter);

		if (!status && (traits()->may_delay_status || is_amd())) {
			status = status_after_pmi(counter);
			needing_int |= status;
		}
		subject(check, "counter=%s", counter_name(counter));
		if (expect_bits(check, "status after the overflow", status, BIT(counter))) {
			counter_write(counter, 0);
			expect_bits(check, "status after a reload", overflow_bits(), BIT(counter));
			status_clear(BIT(counter));
			expect_bits(check, "status after its reset", overflow_bits(), 0);
		}
		counters_reset();
	}
	subject(check, "%s", "");
	record(check, "counters=%#lx needing_int=0x%lx", counters, needing_int);
	if (is_under_kvm() && !is_amd())
		expect_bits(check, "counters whose status needs INT", needing_int, 0);
}
REQUIREMENT(global_status, registers, NEEDS_GLOBAL_COUNTING,
	    "An overflow sets its status bit, which stays until it is reset",
	    "SDM, Architectural Performance Monitoring Version 2; Linux, amd_pmu_v2_handle_irq()");

static void expect_status(struct check *check, const char *step, uint64_t expected)
{
	subject(check, "after=%s", step);
	expect_bits(check, "status", overflow_bits(), expected);
}

/*
 * SDM and APM: the status is read-only, and a 1 in the reset register clears that bit alone. Linux
 * resets just what it has read, and would lose a second overflow otherwise.
 */
static void global_status_each(struct check *check)
{
	const struct global_registers *global = &this_pmu()->caps.global;
	uint64_t counters = counters_moved_by_work();
	uint64_t reset_reads;

	for_each_bit(counter, counters) {
		counter_arm(counter, SHORT_PERIOD);
		counter_select(counter, own_event(counter), RING3 | EVTSEL_INT);
	}
	counters_run(counters, RING3, work_exactly, ROOMY_PERIOD, 0);
	delivery_settle();

	uint64_t left = overflow_bits() & counters;

	if (count_bits(left) < 2) {
		skip(check, "fewer than two status bits are set while LVTPC is masked");
		return;
	}

	/*
	 * KVM once read the reset register as its last write. That is 0 here, unlike the status and
	 * the control.
	 */
	pmu_write(global->status_reset, 0);
	expect_status(check, "empty_reset", left);
	subject(check, "%s", "");
	counters_start(counters);

	bool is_readable = msr_read(global->status_reset, &reset_reads);

	counters_stop();
	record(check, "reset_readable=%d reset_reads=0x%lx", is_readable, reset_reads);
	if (is_under_kvm() && expect_eq(check, "the reset register can be read", is_readable, true))
		expect_bits(check, "read of the reset register", reset_reads, 0);
	expect_status(check, "reads", left);
	msr_write(global->status, 0);
	expect_status(check, "status_write", left);
	for_each_bit(counter, left) {
		status_clear(BIT(counter));
		left &= ~BIT(counter);
		expect_status(check, counter_name(counter), left);
	}
}
REQUIREMENT(global_status_each, registers, NEEDS_GLOBAL_COUNTING,
	    "Of several status bits, each is cleared by its own reset and by nothing else",
	    "SDM, Architectural Performance Monitoring Version 2; Linux, amd_pmu_v2_handle_irq()");

/*
 * Hypervisors came to offer these registers later than the CPUID bits that imply them, and a
 * missing one may not even fault. KVM did that on AMD, but on Intel it lowers the version instead.
 */
static bool offered(struct check *check, uint32_t msr, bool responds, const char *name)
{
	if (msr && (responds || !traits()->may_omit_registers || (is_under_kvm() && !is_amd())))
		return true;
	skip(check, "%s no %s register", msr ? "the hypervisor provides" : "this PMU has", name);
	return false;
}

/*
 * SDM: a 1 in the status-set register sets that status bit, so that a hypervisor can restore a
 * guest's state.
 */
static void global_status_set(struct check *check)
{
	uint32_t msr = this_pmu()->caps.global.status_set;
	uint64_t wanted = this_pmu()->usable;
	uint64_t status = msr && msr_write(msr, wanted) ? overflow_bits() : 0;

	status_clear(status);
	if (!offered(check, msr, status, "status-set"))
		return;
	record(check, "written=%#lx status=0x%lx", wanted, status);
	if (!expect_bits(check, "status", status, wanted))
		return;

	uint64_t so_far = 0;

	for_each_bit(counter, wanted) {
		pmu_write(msr, BIT(counter));
		so_far |= BIT(counter);
		expect_status(check, counter_name(counter), so_far);
	}
	if (is_under_kvm() && is_amd()) {
		pmu_write(msr, MASK(FIRST_FIXED) & ~this_pmu()->caps.counters);
		subject(check, "after=reserved_bits");
		expect_bits(check, "status", status_read() & MASK(FIRST_FIXED), so_far);
	}
	status_clear(so_far);
}
REQUIREMENT(global_status_set, registers, NEEDS_COUNTERS, "Software can set status bits",
	    "SDM, Architectural Performance Monitoring Version 4; Linux, kvm/pmu.c");

/* SDM: a general counter is in use once it has an event, a fixed one once it has a ring. */
static void global_in_use(struct check *check)
{
	uint32_t msr = this_pmu()->caps.global.in_use;
	uint64_t counters = counters_for(EVENT_INSTRUCTIONS) & this_pmu()->caps.counters_in_leaf_a;
	uint64_t idle = 0;
	uint64_t selected = 0;

	if (msr && msr_read(msr, &idle)) {
		for_each_bit(counter, counters)
			counter_select(counter, EVENT_INSTRUCTIONS, RING3);
		selected = pmu_read(msr) & counters;
		idle &= counters;
	}
	if (!offered(check, msr, selected, "in-use"))
		return;
	record(check, "idle=0x%lx selected=0x%lx", idle, selected);
	expect_bits(check, "in use with nothing selected", idle, 0);
	expect_bits(check, "in use with events selected", selected, counters);
}
REQUIREMENT(global_in_use, registers, NEEDS_INSTRUCTIONS,
	    "IA32_PERF_GLOBAL_INUSE shows the programmed counters",
	    "SDM, Architectural Performance Monitoring Version 4");

/*
 * With early microcode, an overflow on Zen 4 can set status bits that belong to no counter. A
 * handler that takes each set bit for a source then warns, or never sees the status clear. Linux
 * masks them off and asks for newer microcode. We keep every status that our handler reads.
 */
static void global_status_reserved(struct check *check)
{
	struct trial trial = instruction_trial(ROOMY_PERIOD);

	trial_perform(&trial, EVENT_INSTRUCTIONS, 2 * ROOMY_PERIOD + ROOMY_PERIOD / 2);

	uint64_t reserved =
		trial.status_seen & ~(this_pmu()->caps.counters | AMD_STATUS_LBR_FREEZE);

	record(check, "~interrupts=%u reserved=0x%lx", trial.interrupts, reserved);
	if (!trial.interrupts)
		inconclusive(check, "no PMI came");
	if (reserved) {
		finding(check, "zen4-reserved-status-bits", "reserved=%#lx microcode=0x%lx",
			reserved, this_pmu()->microcode);
		excused_by(check, ERRATUM_RESERVED_STATUS);
	}
}
OBSERVATION(global_status_reserved, registers, NEEDS_SAMPLING | NEEDS_GLOBAL_REGISTERS | NEEDS_AMD,
	    "Whether an overflow sets reserved status bits");
