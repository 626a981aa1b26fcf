/* Overflows among instructions that a hypervisor emulates, and so must count by itself. */
#include "arch/x86/user.h"
#include "harness/audit.h"
#include "pmu/bare/sampler.h"
#include "pmu/bare/trial.h"

/* An exit may add up to three events of its own, so one of any four events in a row is a CPUID. */
#define NEIGHBOURS	 4
#define PERIODS		 4
#define CPUID_ITERATIONS 2

/*
 * Tries the first general counter and fixed counter 0, since KVM matches the two kinds to events
 * separately.
 */
static uint64_t counters_to_try(void)
{
	return BIT(instruction_counter()) | (counters_for(EVENT_INSTRUCTIONS) & FIXED_COUNTERS);
}

static unsigned pmis_from_wrap_at(unsigned counter, uint64_t distance)
{
	struct trial trial = {.counters = BIT(counter), .period = 4UL * ROOMY_PERIOD};

	trial_arm(&trial, EVENT_INSTRUCTIONS, RING3);
	counter_arm(counter, distance);
	trial_open(&trial);
	counters_start(trial.counters);
	user_call(work_cpuid_row, 0, 0);
	/* Where CPUID is not counted, the wrap comes here. */
	user_call(work_exactly, ROOMY_PERIOD / 2, 0);
	trial_await(&trial, 1);
	trial_close();
	return trial.interrupts;
}

/*
 * The real counter never sees an instruction that KVM emulates. KVM adds it afterwards, and must
 * raise the PMI itself if that wraps the counter; it reworked this between Linux 6.1 and 6.12. We
 * let the counter wrap inside a row of CPUIDs, at neighbouring places. In a guest the wrap may fall
 * on an event of the exit instead, such as AMD's VMRUN, and be lost when the host rebuilds its own
 * event, so there it is enough that one of the places interrupts.
 */
static void pmi_on_emulated(struct check *check)
{
	unsigned least = traits()->shares_cpu ? 1 : NEIGHBOURS;

	for_each_bit(counter, counters_to_try()) {
		unsigned most = 0;
		unsigned extra;

		do {
			unsigned interrupting = 0;

			extra = 0;
			for (unsigned place = 0; place < NEIGHBOURS; place++) {
				unsigned pmis = pmis_from_wrap_at(
					counter, BEFORE_CPUID_ROW + CPUID_ROW / 2 + place);

				interrupting += pmis != 0;
				extra += pmis > 1;
			}
			most = MAX(most, interrupting);
		} while (retry(check, most < NEIGHBOURS || extra, ATTEMPTS));
		subject(check, "counter=%s", counter_name(counter));
		record(check, "overflows=%d delivered=%u", NEIGHBOURS, most);
		expect_at_least(check, "overflows that interrupt", most, least);
		expect_eq(check, "overflows that interrupt twice", extra, 0);
	}
}
REQUIREMENT(pmi_on_emulated, interrupts, NEEDS_SAMPLING,
	    "A counter that wraps on a CPUID, which hypervisors emulate, interrupts",
	    "SDM, IA32_PERFEVTSELx; APM, PerfEvtSel; Linux, kvm_pmu_trigger_event()");

static enum run_quality sample_around_exits(void *context, bool with_witness, struct sampled *run)
{
	struct sampling sampling = sampling_of_instructions(ROOMY_PERIOD, PERIODS);

	sampling.counter = *(const unsigned *)context;
	sampling.no_witness = !with_witness;
	sampling = sampling_completed(sampling);

	struct sampler sampler = sampler_for(&sampling);

	sampler_start(&sampler);
	user_call(work_exactly, ROOMY_PERIOD / 2, 0);
	for (unsigned period = 0; period < PERIODS; period++) {
		user_call(workload_cpuid.run, CPUID_ITERATIONS, 0);
		user_call(work_exactly, ROOMY_PERIOD, 0);
	}
	*run = sampler_finish(&sampler, sampling.instructions);
	if (ledger_is_clean(&run->ledger))
		return RUN_CLEAN;
	return run->ledger.lost || ledger_shows_stall(&run->ledger) ? RUN_LOSSY : RUN_BAD;
}

/*
 * After each instruction that it emulates, KVM stops the host's event and sets it up again for the
 * rest of the period. The exits here lie in the middle of each period, because an overflow that is
 * on its way during one may be lost on a healthy host.
 */
static void pmi_between_exits(struct check *check)
{
	for_each_bit(each, counters_to_try()) {
		unsigned counter = each;
		unsigned retries;
		struct ledger ledger =
			sample_with_retries(sample_around_exits, &counter, &retries).ledger;

		subject(check, "counter=%s period=%d", counter_name(counter), ROOMY_PERIOD);
		record(check, "~expected=%lu ~delivered=%lu ~merged=%lu lost=%lu ~retries=%u",
		       ledger.expected, ledger.delivered, ledger.merged, ledger.lost, retries);
		expect_right_interrupts(check, &ledger);
		expect_eq(check, "delivered + merged + lost",
			  ledger.delivered + ledger.merged + ledger.lost, ledger.expected);
		expect_at_least(check, "periods", ledger.expected, PERIODS);
	}
}
REQUIREMENT(pmi_between_exits, interrupts, NEEDS_SAMPLING | NEEDS_NO_DROPS,
	    "Every period has its PMI although the work has VM exits",
	    "SDM, IA32_PERFEVTSELx; APM, PerfEvtSel; Linux, kvm/pmu.c");
