/* State that a core saves as it powers down, and may restore wrongly. */
#include "harness/ibs_audit.h"
#include "pmu/bare/ibs.h"
#include "tests/bare/quiet.h"

#define WORK 100000

static unsigned sleeps_wanted(void)
{
	return by_effort(4, 32, 1000);
}

struct irperf_tally {
	bool slept_deeply;
	unsigned off_busy, off_asleep;
	int64_t worst;
};

/* How far IRPERF moves from event 0xC0 over work, a pause in that mode, and more work. */
static int64_t irperf_drift(unsigned counter, enum idle_mode idle)
{
	uint64_t before = pmu_read(AMD_IRPERF) - counter_read(counter);

	work_exactly(WORK, 0);
	if (idle != IDLE_BUSY) {
		idle_set_alarm(SLEEP_US);
		idle_enter(idle);
	}
	work_exactly(WORK, 0);

	uint64_t drift = pmu_read(AMD_IRPERF) - counter_read(counter) - before;

	/* IRPERF and the counter are both 48 bits wide. */
	return (int64_t)(drift << (64 - AMD_COUNTER_WIDTH)) >> (64 - AMD_COUNTER_WIDTH);
}

/* Rare over-counts, and an SMI between two reads, cause a little drift, but less than WORK. */
static bool is_off(int64_t drift)
{
	return drift <= -WORK || drift >= WORK;
}

static void compare_irperf(void *context)
{
	struct irperf_tally *tally = context;
	unsigned counter = instruction_counter();
	uint64_t hwcr = pmu_read(AMD_HWCR);
	enum idle_mode deepest = idle_deepest();

	tally->slept_deeply = idle_wakes_slowly(deepest);
	pmu_write(AMD_HWCR, hwcr | HWCR_IRPERF_EN);
	counter_write(counter, 0);
	counter_select(counter, EVENT_INSTRUCTIONS, BOTH_RINGS);
	counters_start(BIT(counter));
	for (unsigned round = 0; round < sleeps_wanted(); round++) {
		tally->off_busy += is_off(irperf_drift(counter, IDLE_BUSY));

		int64_t drift = irperf_drift(counter, deepest);

		tally->off_asleep += is_off(drift);
		if (is_off(drift))
			tally->worst = drift;
	}
	counters_reset();
	pmu_write(AMD_HWCR, hwcr);
}

/*
 * IRPERF is a free-running count of retired instructions, which Linux offers except on the models
 * of erratum 1054: there it comes back wrong from CC6, and jumps. We compare it with a general
 * counter across a deep sleep, and across the same work with no sleep as the control.
 */
static void irperf_counts(struct check *check)
{
	struct irperf_tally tally = {0};

	if (!(cpuid(LEAF_AMD_MORE_FEATURES, 0).ebx & AMD_MORE_EBX_IRPERF) || traits()->shares_cpu) {
		skip(check, traits()->shares_cpu ? "a guest cannot enable IRPERF"
						 : "CPUID does not list IRPERF");
		return;
	}
	if (!run_while_others_sleep(check, core_count(), sleeps_wanted() + SLEEPS_TO_TELL_DEPTH,
				    compare_irperf, &tally)) {
		stand_by(check);
		return;
	}
	record(check, "sleeps=%u ~off_busy=%u ~off_asleep=%u", sleeps_wanted(), tally.off_busy,
	       tally.off_asleep);
	if (!tally.slept_deeply && tally.off_asleep <= 1)
		inconclusive(check, NO_DEEP_SLEEP);
	/* A single run that is off may be due to a very long SMI between two reads. */
	if (!expect_at_most(check, "busy runs in which IRPERF was off", tally.off_busy, 1) ||
	    tally.off_asleep <= 1)
		return;
	finding(check, "zen1-irperf-inaccurate", "sleeps=%u ~off_asleep=%u ~jump=%ld",
		sleeps_wanted(), tally.off_asleep, tally.worst);
	if (!excused_by(check, ERRATUM_IRPERF))
		expect_at_most(check, "sleeps after which IRPERF was off", tally.off_asleep, 1);
}
REQUIREMENT(irperf_counts, units, NEEDS_INSTRUCTIONS | NEEDS_NO_DROPS | NEEDS_AMD,
	    "IRPERF agrees with the retired-instructions event, across sleeps too",
	    "Linux, events/msr.c and init_amd()");

struct fetch_tally {
	bool slept_deeply;
	unsigned samples, at_zero;
};

static void note_fetch(struct ibs_session *session, enum ibs_unit unit)
{
	struct fetch_tally *tally = session->context;

	(void)unit;
	tally->samples++;
	tally->at_zero += pmu_read(IBS_FETCH_LINAD) == 0;
}

static void fetch_across_sleeps(void *context)
{
	struct fetch_tally *tally = context;
	struct ibs_session session = {.context = tally};
	enum idle_mode deepest = idle_deepest();

	tally->slept_deeply = idle_wakes_slowly(deepest);
	ibs_open(&session);
	for (unsigned round = 0; round < sleeps_wanted(); round++) {
		/* The period is so long that it cannot end while the core goes to sleep. */
		session.streams[IBS_FETCH] = (struct ibs_stream){
			.period = (uint64_t)4 * IBS_PERIOD, .wanted = 1, .on_sample = note_fetch};
		idle_set_alarm(SLEEP_US);
		ibs_start(&session, IBS_FETCH);
		idle_enter(deepest);
		ibs_collect(&session, IBS_FETCH);
		ibs_stop(&session, IBS_FETCH);
	}
	ibs_close(&session);
}

/*
 * APM: a valid fetch sample has the fetch's address. On Zen 3 the first one after CC6 can have
 * address 0 instead (erratum 1197), which Linux drops and other profilers report. Nothing is mapped
 * there. We start the count, sleep, and look at the sample that follows.
 */
static void ibs_fetch_after_sleep(struct check *check)
{
	struct fetch_tally tally = {0};

	if (idle_deepest() == IDLE_BUSY) {
		skip(check, "with C1E on, no timer would end a sleep");
		return;
	}
	if (!run_while_others_sleep(check, core_count(), sleeps_wanted() + SLEEPS_TO_TELL_DEPTH,
				    fetch_across_sleeps, &tally)) {
		stand_by(check);
		return;
	}
	record(check, "sleeps=%u ~samples=%u ~at_zero=%u", sleeps_wanted(), tally.samples,
	       tally.at_zero);
	expect_at_least(check, "samples", tally.samples, 1);
	if (!tally.slept_deeply && !tally.at_zero)
		inconclusive(check, NO_DEEP_SLEEP);
	if (tally.at_zero)
		finding(check, "ibs-fetch-zero-address", "~samples=%u ~at_zero=%u", tally.samples,
			tally.at_zero);
	if (!tally.at_zero || !excused_by(check, ERRATUM_IBS_FETCH_ZERO))
		expect_eq(check, "samples at address 0", tally.at_zero, 0);
}
REQUIREMENT(ibs_fetch_after_sleep, ibs, NEEDS_UNIT(IBS_FETCH),
	    "The first fetch sample after a sleep has an address",
	    "APM, IbsFetchLinAd; Linux commit 26db2e0c51fe");
