/* Intel's freeze on PMI, which keeps a handler out of the counts. */
#include "arch/x86/msr.h"
#include "harness/check.h"
#include "pmu/bare/trial.h"

#define WORK 2000

struct freezing {
	unsigned bystander;
	bool interrupted;
	uint64_t in_handler, afterwards; /* what the bystander gained over the work */
	uint64_t control, status;	 /* as the handler read them */
};

static uint64_t gain_over_work(unsigned counter)
{
	uint64_t before = counter_read(counter);

	work_exactly(WORK, 0);
	return counter_read(counter) - before;
}

static void look_in_handler(struct trial *trial)
{
	struct freezing *freezing = trial->context;

	freezing->interrupted = true;
	freezing->control = pmu_read(IA32_PERF_GLOBAL_CTRL);
	freezing->status = status_read();
	freezing->in_handler = gain_over_work(freezing->bystander);
}

static struct freezing overflow_beside(unsigned sampler, unsigned bystander)
{
	struct freezing freezing = {.bystander = bystander};
	struct trial trial = {
		.counters = BIT(sampler),
		.period = 4UL * ROOMY_PERIOD,
		.cap = 1,
		.on_entry = look_in_handler,
		.context = &freezing,
	};

	trial_arm(&trial, EVENT_INSTRUCTIONS, RING0);
	counter_arm(sampler, WORK);
	counter_zero(bystander);
	counter_select(bystander, EVENT_INSTRUCTIONS, RING0);
	trial_open(&trial);
	counters_start(BIT(sampler) | BIT(bystander));
	work_exactly(ROOMY_PERIOD / 2, 0);
	trial_await(&trial, 1);
	/* The handler has cleared the status, which thaws version 4. This thaws the earlier ones.
	 */
	counters_start(BIT(sampler) | BIT(bystander));
	freezing.afterwards = gain_over_work(bystander);
	trial_close();
	return freezing;
}

static void judge(struct check *check, const struct freezing *frozen, uint64_t counters)
{
	expect_eq(check, "instructions counted in the handler", frozen->in_handler, 0);
	expect_at_least(check, "instructions counted after the thaw", frozen->afterwards, WORK);
	if (this_pmu()->caps.version >= 4)
		expect_bits(check, "CTR_Frz in the status", frozen->status & GLOBAL_STATUS_CTR_FRZ,
			    GLOBAL_STATUS_CTR_FRZ);
	else
		expect_bits(check, "global control", frozen->control & counters, 0);
}

/*
 * SDM: with bit 12 of IA32_DEBUGCTL, a PMI stops all counters. Versions 2 and 3 clear the global
 * control; from 4, a status bit holds them until it is cleared. A second counter must stand still
 * while the handler works, and count again after the thaw. KVM and Xen refuse the bit.
 */
static void pmi_freeze(struct check *check)
{
	const struct pmu *pmu = this_pmu();
	unsigned sampler = instruction_counter();
	unsigned bystander = first_counter(counters_for(EVENT_INSTRUCTIONS) & ~BIT(sampler));
	uint64_t debug = pmu_read(IA32_DEBUGCTL);

	if (bystander == NO_COUNTER) {
		skip(check, "only one counter offers the event instructions");
		return;
	}
	/* Freezing would stop firmware's counters too. */
	if (this_boot()->reclaimed) {
		skip(check, "firmware uses some of the counters");
		return;
	}

	bool promised = !traits()->may_omit_registers && pmu->cpu.vendor == VENDOR_INTEL &&
			!runs_on(UARCH_FREEZE_UNPROVEN) && pmu->cpu.core_type < CORE_EFFICIENCY;
	struct freezing control = overflow_beside(sampler, bystander);
	bool accepted = msr_write(IA32_DEBUGCTL, debug | DEBUGCTL_FREEZE_ON_PMI);
	struct freezing frozen = {0};

	do
		frozen = accepted ? overflow_beside(sampler, bystander) : frozen;
	while (retry(check, accepted && promised && (!frozen.interrupted || frozen.in_handler),
		     ATTEMPTS));
	msr_write(IA32_DEBUGCTL, debug);
	record(check, "faults=%d freezes=%d", !accepted, frozen.interrupted && !frozen.in_handler);
	if (!promised)
		skip(check, "freezing is not promised in a guest, on Atom or before Nehalem");
	else if (control.in_handler < WORK)
		inconclusive(check, "the handler is not counted even without the freeze");
	else if (expect_eq(check, "faults of IA32_DEBUGCTL", !accepted, false) &&
		 expect_eq(check, "PMIs", frozen.interrupted, 1))
		judge(check, &frozen, BIT(sampler) | BIT(bystander));
}
REQUIREMENT(pmi_freeze, interrupts, NEEDS_SAMPLING | NEEDS_INTEL_INTERFACE | NEEDS_GLOBAL_REGISTERS,
	    "With freeze on PMI, all counters stand still until the handler thaws them",
	    "SDM, Freezing LBR and Performance Counters on PMI");
