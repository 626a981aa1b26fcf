#include "pmu/bare/survey.h"

#include "pmu/bare/trial.h"
#include "pmu/counting.h"

#define PROBE_VALUE	   0x5aa55aa5
#define PROBE_INSTRUCTIONS 200000
/* That work spans several such periods even when cycles are counted, at the highest IPC. */
#define PROBE_PERIOD   5000
#define PROBE_ATTEMPTS 3

/*
 * The events after this one may rightly stay at 0 over the plain loop, or CPUID does not promise
 * them.
 */
#define LAST_EVENT_TO_COUNT EVENT_SLOTS

static bool faulted(struct survey *survey)
{
	struct msr_fault fault = this_pmu()->fault;

	if (!survey->fault.msr)
		survey->fault = fault;
	pmu_forget_fault();
	return fault.msr;
}

static bool holds_value(struct survey *survey, unsigned counter)
{
	counter_write(counter, PROBE_VALUE);

	uint64_t value = counter_read(counter);

	if (faulted(survey))
		return false;

	bool holds = value == (PROBE_VALUE & counter_mask(counter));

	if (value && !holds)
		survey->garbling |= BIT(counter);
	return holds;
}

/* Xen with vpmu=arch or vpmu=ipc raises #GP for an event that is not on its list. */
static bool is_refused(struct survey *survey, unsigned counter, enum event event)
{
	counter_select(counter, event, RING3);
	counters_reset();
	return faulted(survey);
}

/*
 * A few events prove nothing: KVM adds the instructions that it emulates even with no real counter
 * behind ours. Only a reference clock may be slow enough to tick just a few times in the work.
 */
static bool shows_counting(enum event event, uint64_t counted)
{
	return counted >= (event == EVENT_REFERENCE_CYCLES ? 1 : PROBE_INSTRUCTIONS / 1000);
}

/* Tries more than once, since a host may have taken the real counter for a moment. */
static uint64_t count_work(unsigned counter, enum event event, uint64_t counted_rings)
{
	uint64_t counted = 0;

	counter_select(counter, event, counted_rings);
	for (unsigned attempt = 0; attempt < PROBE_ATTEMPTS && !shows_counting(event, counted);
	     attempt++)
		counted = count_once(counter, RING3, PROBE_INSTRUCTIONS);
	/* counters_run() hides a fault of its starting write, but counters_start() notes one. */
	if (!shows_counting(event, counted))
		counters_start(BIT(counter));
	counters_reset();
	return counted;
}

/* A host that has the period wrong may be interrupted at every event, with our LVTPC masked too. */
static void stop_at_cap(struct trial *trial)
{
	if (trial->interrupts >= trial->cap)
		counters_stop();
}

static unsigned interrupts_from(struct survey *survey, unsigned counter, enum event event)
{
	bool always_early = true;

	for (unsigned attempt = 0; attempt < PROBE_ATTEMPTS; attempt++) {
		struct trial trial = {.counters = BIT(counter),
				      .period = PROBE_PERIOD,
				      .cap = 2,
				      .on_entry = stop_at_cap};

		trial_perform(&trial, event, PROBE_INSTRUCTIONS);
		if (trial.served[counter])
			return trial.served[counter];
		always_early &= trial.empty >= trial.cap;
	}
	survey->early |= always_early ? BIT(counter) : 0;
	return 0;
}

/* For each counter, the first event that it was seen to count. */
struct first_count {
	enum event event;
	uint64_t counted;
};

/*
 * A counter is not tried with an event once each of the two has been seen to count. The checks
 * count_instructions and its like try every pair.
 */
static void try_event(struct survey *survey, enum event event, uint64_t counters,
		      struct first_count *firsts)
{
	bool seen = false;

	for_each_bit(counter, counters) {
		bool proven = survey->counting & BIT(counter);
		uint64_t counted = seen && proven ? 0 : count_work(counter, event, RING3);

		if (counter == survey->counter && event == survey->event)
			survey->counted = counted;

		bool faults = faulted(survey);

		survey->faulting |= faults ? BIT(counter) : 0;
		if (faults || !shows_counting(event, counted))
			continue;
		seen = true;
		survey->counting |= BIT(counter);
		if (!proven)
			firsts[counter] = (struct first_count){event, counted};
	}
	survey->silent = (survey->silent | counters) & ~survey->counting;
	if (!seen)
		survey->silent_events |= BIT(event);
}

static void find_those_that_need_ring0(struct survey *survey)
{
	for_each_bit(counter, survey->silent & counters_for(EVENT_INSTRUCTIONS)) {
		uint64_t counted = count_work(counter, EVENT_INSTRUCTIONS, BOTH_RINGS);

		if (!faulted(survey) && counted >= PROBE_INSTRUCTIONS)
			survey->need_ring0 |= BIT(counter);
	}
	survey->silent &= ~survey->need_ring0;
}

static void find_one_that_interrupts(struct survey *survey, const struct first_count *firsts)
{
	survey->counter = first_counter(survey->counting);
	for_each_bit(counter, survey->counting) {
		survey->interrupts = interrupts_from(survey, counter, firsts[counter].event);
		if (survey->interrupts) {
			survey->counter = counter;
			survey->mute = survey->counting & MASK(counter);
			break;
		}
	}
	survey->event = firsts[survey->counter].event;
	survey->counted = firsts[survey->counter].counted;
}

struct survey survey_counters(uint64_t group)
{
	uint64_t listed = this_pmu()->usable & group;
	struct survey survey = {0};
	struct first_count firsts[MAX_COUNTERS];

	counters_stop();
	for_each_bit(counter, listed) {
		if (holds_value(&survey, counter))
			survey.holding |= BIT(counter);
	}
	survey.counter = first_counter(survey.holding ? survey.holding : listed);
	for (enum event event = 0; event < EVENT_KINDS; event++) {
		uint64_t counters = counters_for(event) & survey.holding;

		if (counters && is_refused(&survey, first_counter(counters), event))
			survey.refused_events |= BIT(event);
		else if (counters && event <= LAST_EVENT_TO_COUNT)
			try_event(&survey, event, counters, firsts);
	}
	if (survey.counting) {
		find_those_that_need_ring0(&survey);
		find_one_that_interrupts(&survey, firsts);
	}
	return survey;
}
