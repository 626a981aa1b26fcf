/* What a PMI handler has to do on this CPU, and in what order. */
#include "harness/check.h"
#include "pmu/bare/trial.h"
#include "pmu/counting.h"

#define PERIODS 4
#define STORM	(4 * PERIODS)
#define WORK	(PERIODS * ROOMY_PERIOD + ROOMY_PERIOD / 2)

/* Retired instructions, INT and EN, with USR but not OS: a value much copied into kernels. */
#define RING3_ONLY_SELECT 0x005100c0

static unsigned overflows_served(bool restarts)
{
	struct trial trial = instruction_trial(ROOMY_PERIOD);

	trial.restarts = restarts;
	trial_perform(&trial, EVENT_INSTRUCTIONS, WORK);
	return trial_total_served(&trial);
}

/*
 * On hardware a write is all that a counter needs to overflow again. KVM backs the counter with a
 * perf event of the host's, whose period it must set anew, and on AMD it long did so only when the
 * event select changed. The first PMI comes, the handler reloads, and no second one follows. If
 * clearing and setting EN after the reload brings them back, that is the cause.
 */
static void pmi_after_reload(struct check *check)
{
	unsigned served;

	do
		served = overflows_served(false);
	while (retry(check, served < 2, ATTEMPTS));
	record(check, "expected=%d ~delivered=%u", PERIODS, served);
	if (expect_at_least(check, "PMIs", served, 2))
		return;

	unsigned restarted = overflows_served(true);

	if (served == 1 && restarted > 1 && is_guest())
		finding(check, "kvm-write-does-not-rearm",
			"expected=%d delivered=1 ~with_restart=%u", PERIODS, restarted);
}
REQUIREMENT(pmi_after_reload, interrupts, NEEDS_SAMPLING,
	    "A counter that the handler has reloaded interrupts again",
	    "SDM, Generating an Interrupt on Overflow; Linux, x86_perf_event_set_period()");

static unsigned pmis_without(unsigned step, enum delivery delivery)
{
	struct trial trial = instruction_trial(ROOMY_PERIOD);

	trial.omitted = step;
	trial.cap = STORM;
	trial.delivery = delivery;
	trial_arm(&trial, EVENT_INSTRUCTIONS, RING3);
	trial_open(&trial);
	trial_run(&trial, RING3, WORK);

	unsigned delivered = trial.interrupts;

	trial_close();
	return delivered;
}

/* Only these extremes count, since skid can make one PMI more or fewer. */
static bool cease_or_storm(unsigned pmis)
{
	return pmis <= 1 || pmis >= STORM;
}

static void omit(struct check *check, const char *name, unsigned step, enum delivery delivery)
{
	unsigned delivered = pmis_without(step, delivery);

	record(check, "omitted=%s delivery=%s expected=%d ~delivered=%u needed=%d", name,
	       delivery_name(delivery), PERIODS, delivered, cease_or_storm(delivered));
}

/* Leaving a step out proves it needed only if the handler works with all its steps. */
static bool whole_handler_works(struct check *check, enum delivery delivery)
{
	unsigned delivered;

	do
		delivered = pmis_without(0, delivery);
	while (retry(check, cease_or_storm(delivered), ATTEMPTS));
	if (cease_or_storm(delivered)) {
		record(check, "mode=control delivery=%s expected=%d ~delivered=%u",
		       delivery_name(delivery), PERIODS, delivered);
		inconclusive(check, "PMIs go wrong even with no step left out");
		return false;
	}
	record(check, "omitted=nothing delivery=%s expected=%d ~delivered=%u needed=0",
	       delivery_name(delivery), PERIODS, delivered);
	return true;
}

static void select_ring3_from_ring0(struct check *check)
{
	struct trial trial = instruction_trial(ROOMY_PERIOD);
	unsigned counter = first_counter(trial.counters);

	counter_arm(counter, ROOMY_PERIOD);
	counter_select_raw(counter, RING3_ONLY_SELECT);
	trial_open(&trial);

	uint64_t before = counter_read(counter);

	trial_run(&trial, RING0, WORK);

	uint64_t counted = (counter_read(counter) - before) & counter_mask(counter);

	trial_close();
	record(check, "select=%#x ring=0 expected=%d ~counted=%lu ~delivered=%u", RING3_ONLY_SELECT,
	       PERIODS, counted, trial.interrupts);
}

static void pmi_rearm(struct check *check)
{
	if (!whole_handler_works(check, DELIVERY_NMI))
		return;
	omit(check, "unmask", STEP_UNMASK, DELIVERY_NMI);
	omit(check, "reload", STEP_RELOAD, DELIVERY_NMI);
	if (this_pmu()->caps.global.status)
		omit(check, "status", STEP_CLEAR_STATUS, DELIVERY_NMI);
	if (whole_handler_works(check, DELIVERY_FIXED))
		omit(check, "eoi", STEP_EOI, DELIVERY_FIXED);
	select_ring3_from_ring0(check);
}
OBSERVATION(pmi_rearm, interrupts, NEEDS_SAMPLING,
	    "Which steps a handler cannot leave out: why a PMI fires only once");

static struct trial unmask_at(struct check *check, bool first)
{
	struct trial trial = instruction_trial(ROOMY_PERIOD);

	trial.unmask_first = first;
	trial_perform(&trial, EVENT_INSTRUCTIONS, WORK);
	record(check, "unmask=%s ~served=%u ~empty=%u", first ? "first" : "last",
	       trial_total_served(&trial), trial.empty);
	return trial;
}

/*
 * From Haswell on, a status bit that is still set when LVTPC is unmasked can raise the PMI again.
 * A handler that unmasks first then gets a second NMI and finds nothing: "NMI received for unknown
 * reason". Linux unmasks last there. We try both orders, and count the empty NMIs of each.
 */
static void pmi_unmask_order(struct check *check)
{
	struct trial early = unmask_at(check, true);
	struct trial late = unmask_at(check, false);

	if (trial_total_served(&late) < 2)
		inconclusive(check, "PMIs do not keep coming");
	else if (early.empty && !late.empty && late.masked_on_entry)
		finding(check, "haswell-early-unmask-nmi", "~empty_if_first=%u empty_if_last=0",
			early.empty);
}
OBSERVATION(pmi_unmask_order, interrupts, NEEDS_SAMPLING | NEEDS_INTEL_INTERFACE,
	    "Whether unmasking LVTPC before the status is cleared brings extra PMIs");
