#include "sequences/shrinker.h"

#include "lib/string.h"

struct shrinking {
	struct examiner *examiner;
	struct sequence *best;
	struct disagreement *found;
	unsigned tries;
	uint64_t last_run;
	struct sequence trial;
};

struct rate_of_strikes measure_strikes(struct examiner *examiner, const struct sequence *sequence,
				       const struct disagreement *like, unsigned runs)
{
	struct rate_of_strikes rate = {.runs = runs};

	while (runs--) {
		struct disagreement found = examine_patiently(examiner, sequence);

		rate.strikes += are_alike(&found, like);
	}
	return rate;
}

/*
 * A machine may remember the previous sequence, as KVM remembers its last perf event. So a
 * candidate that gets only one try must disagree twice in a row.
 */
static bool keeps_trial(struct shrinking *shrinking)
{
	struct examiner *examiner = shrinking->examiner;
	struct disagreement found = {0};
	unsigned needed = shrinking->tries == 1 ? 2 : 1;
	unsigned misses = 0;
	unsigned unfit;

	if (!shrinking->trial.count || why_unfit(examiner->targets, &shrinking->trial, &unfit))
		return false;
	while (needed && misses < shrinking->tries && examiner->runs < shrinking->last_run) {
		found = examine_patiently(examiner, &shrinking->trial);
		needed -= are_alike(&found, shrinking->found);
		misses += !are_alike(&found, shrinking->found);
	}
	if (needed)
		return false;
	*shrinking->best = shrinking->trial;
	*shrinking->found = found;
	return true;
}

static bool drops(struct shrinking *shrinking, unsigned first, unsigned count)
{
	struct sequence *trial = &shrinking->trial;

	*trial = *shrinking->best;
	trial->count -= count;
	memmove(&trial->steps[first], &trial->steps[first + count],
		(trial->count - first) * sizeof(struct step));
	return keeps_trial(shrinking);
}

static bool replaces(struct shrinking *shrinking, unsigned index, struct step step)
{
	const struct step *old = &shrinking->best->steps[index];

	if (step.number == old->number && step.value == old->value && step.word == old->word)
		return false;
	shrinking->trial = *shrinking->best;
	shrinking->trial.steps[index] = step;
	return keeps_trial(shrinking);
}

/* The largest power of ten that is not above the number. */
static uint64_t magnitude(uint64_t number)
{
	uint64_t power = 1;

	while (number / power >= 10)
		power *= 10;
	return power;
}

/* plainer() offers this many rounder numbers to try in place of one, the plainest first. */
#define PLAINER_NUMBERS 4

static uint64_t plainer(uint64_t number, unsigned choice)
{
	uint64_t unit = magnitude(number);
	uint64_t choices[PLAINER_NUMBERS] = {MAX(unit / 10, 1), unit, ALIGN_DOWN(number, unit),
					     ALIGN_UP(number, unit)};

	return choices[choice];
}

static bool simplifies_number(struct shrinking *shrinking, unsigned index, uint64_t least)
{
	struct step step = shrinking->best->steps[index];
	bool is_value = step.kind == STEP_WRMSR;
	uint64_t number = is_value ? step.value : step.number;

	for (unsigned choice = 0; choice < PLAINER_NUMBERS && number; choice++) {
		uint64_t other = MAX(plainer(number, choice), least);

		step.value = is_value ? other : step.value;
		step.number = is_value ? step.number : (uint32_t)other;
		if (replaces(shrinking, index, step))
			return true;
	}
	return false;
}

static bool simplifies_write(struct shrinking *shrinking, unsigned index)
{
	static const uint64_t parts_of_select[] = {EVTSEL_INT, RING0, RING3, ~MASK(24)};
	struct step step = shrinking->best->steps[index];
	struct pmu_register reg = register_at(&shrinking->examiner->targets[0], step.number);
	uint64_t value = step.value;
	bool did = false;

	if (step.is_negative)
		return simplifies_number(shrinking, index, 1);
	if (reg.kind == REGISTER_COUNT || reg.kind == REGISTER_NARROW_COUNT) {
		step.value = 0;
		return replaces(shrinking, index, step);
	}
	for (unsigned part = 0; part < (reg.kind == REGISTER_SELECT ? 4 : 64); part++) {
		step.value =
			value & ~(reg.kind == REGISTER_SELECT ? parts_of_select[part] : BIT(part));
		if (replaces(shrinking, index, step)) {
			value = step.value;
			did = true;
		}
	}
	return did;
}

static bool simplifies(struct shrinking *shrinking, unsigned index)
{
	struct step step = shrinking->best->steps[index];

	switch (step.kind) {
	case STEP_WRMSR:
		return simplifies_write(shrinking, index);
	case STEP_RUN:
	case STEP_HANDLER:
		return simplifies_number(shrinking, index, LOOP_INSTRUCTIONS);
	case STEP_LVTPC:
		step.word = step.word == WORD_FIXED ? WORD_NMI : step.word;
		return replaces(shrinking, index, step);
	default:
		return false;
	}
}

void shrink(struct examiner *examiner, struct sequence *sequence, struct disagreement *found,
	    unsigned tries, uint64_t most_runs)
{
	static struct shrinking shrinking;

	shrinking = (struct shrinking){.examiner = examiner,
				       .best = sequence,
				       .found = found,
				       .tries = tries,
				       .last_run = examiner->runs + most_runs};
	if (found->step + 1 < sequence->count)
		drops(&shrinking, found->step + 1, sequence->count - found->step - 1);
	for (bool progress = true; progress;) {
		progress = false;
		for (unsigned index = sequence->count; index--;)
			progress |= drops(&shrinking, index, 1);
		for (unsigned index = 0; index < sequence->count; index++)
			progress |= simplifies(&shrinking, index);
	}
}
