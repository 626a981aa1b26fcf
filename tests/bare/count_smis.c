/* System-management interrupts, which software can neither mask nor see, but can count. */
#include "harness/known_count.h"
#include "pmu/bare/counters.h"

#define RUN_INSTRUCTIONS 500000
/* No SMI handler has fewer instructions than this, and nothing else adds as many to one run. */
#define LEAK_THRESHOLD 200

struct watch {
	unsigned counter, smi_counter;
	uint64_t instructions, smis;
	uint64_t least_quiet, least_disturbed;
};

static bool counts_smis(const struct watch *watch)
{
	return this_boot()->has_smi_count || watch->smi_counter != NO_COUNTER;
}

/* Intel counts SMIs in an MSR, AMD as an event. */
static uint64_t smis_so_far(const struct watch *watch)
{
	if (watch->smi_counter != NO_COUNTER)
		return counter_read(watch->smi_counter);
	return this_boot()->has_smi_count ? pmu_read(MSR_SMI_COUNT) : 0;
}

static void watch_runs(struct watch *watch, unsigned enough_smis)
{
	uint64_t counters = BIT(watch->counter) | (BIT(watch->smi_counter) & ~BIT(NO_COUNTER));

	watch->instructions = 0;
	watch->smis = 0;
	watch->least_quiet = UINT64_MAX;
	watch->least_disturbed = UINT64_MAX;
	for (unsigned run = 0; run < by_effort(20, 100, 4000); run++) {
		counter_write(watch->counter, 0);

		uint64_t before = smis_so_far(watch);

		counters_run(counters, RING0, work_exactly, RUN_INSTRUCTIONS, 0);

		uint64_t smis = smis_so_far(watch) - before;
		uint64_t counted = counter_read(watch->counter);

		/* On bare metal with no interrupt armed, nothing else can add this much. */
		if (!counts_smis(watch))
			smis = counted >= RUN_INSTRUCTIONS + LEAK_THRESHOLD;

		uint64_t *least = smis ? &watch->least_disturbed : &watch->least_quiet;

		*least = MIN(*least, counted);
		watch->smis += smis;
		watch->instructions += RUN_INSTRUCTIONS;
		if (watch->smis >= enough_smis && watch->least_quiet != UINT64_MAX)
			return;
	}
}

static int64_t leaked(const struct watch *watch)
{
	if (watch->least_disturbed == UINT64_MAX || watch->least_quiet == UINT64_MAX)
		return 0;
	return (int64_t)(watch->least_disturbed - watch->least_quiet);
}

static void try_freeze(struct check *check, struct watch *watch)
{
	uint64_t debug = pmu_read(IA32_DEBUGCTL);

	pmu_write(IA32_DEBUGCTL, debug | DEBUGCTL_FREEZE_WHILE_SMM);
	watch_runs(watch, 1);
	pmu_write(IA32_DEBUGCTL, debug);
	record(check, "mode=frozen ~smis=%lu ~leaked=%ld", watch->smis, leaked(watch));
}

/*
 * Firmware's SMI handlers run unseen, and unless the counters are frozen their instructions count
 * as ours: one run in many is thousands of events too long. We compare runs in which the SMI count
 * moved with those in which it did not, and then try the freeze where the CPU has one.
 */
static void overcount_smis(struct check *check)
{
	const struct pmu *pmu = this_pmu();
	struct watch watch = {.counter = instruction_counter()};

	watch.smi_counter = first_counter(counters_for(EVENT_SMIS) & ~BIT(watch.counter));
	if (!counts_smis(&watch) && traits()->shares_cpu) {
		skip(check, "the hypervisor does not count SMIs");
		return;
	}
	counter_select(watch.counter, EVENT_INSTRUCTIONS, BOTH_RINGS);
	if (watch.smi_counter != NO_COUNTER)
		counter_select(watch.smi_counter, EVENT_SMIS, BOTH_RINGS);
	watch_runs(&watch, by_effort(1, 2, 16));
	record(check, "mode=plain ~smis=%lu ~leaked=%ld ~instructions=%lu", watch.smis,
	       leaked(&watch), watch.instructions);
	if (leaked(&watch) < LEAK_THRESHOLD)
		return;
	finding(check, "smm-leaks-into-counts", "~smis=%lu ~leaked=%ld", watch.smis,
		leaked(&watch));
	if (pmu->caps.can_freeze_in_smm && !traits()->shares_cpu)
		try_freeze(check, &watch);
}
OBSERVATION(overcount_smis, counting, NEEDS_INSTRUCTIONS | NEEDS_NO_DROPS,
	    "Whether firmware's SMI handlers are counted");
