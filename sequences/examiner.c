#include "sequences/examiner.h"

static struct judgement excused;

bool agrees_with(struct examiner *examiner, const struct sequence *sequence, uint64_t excuses)
{
	judge(examiner->targets, sequence, examiner->histories, excuses, &excused);
	return !excused.first;
}

static struct disagreement first_of(const struct judgement *judgement)
{
	if (!judgement->first)
		return (struct disagreement){0};
	return (struct disagreement){.discord = judgement->first->discord,
				     .ruling = *judgement->first,
				     .step = (unsigned)(judgement->first - judgement->of)};
}

/* If it takes several bugs to explain a sequence, the last of them in the list is named. */
static struct disagreement explain(struct examiner *examiner, const struct sequence *sequence)
{
	struct disagreement found = first_of(&examiner->judgement);
	uint64_t excuses = 0;

	for (unsigned i = 0; i < examiner->known_count; i++) {
		found.known = &examiner->known[i];
		if (agrees_with(examiner, sequence, BIT(found.known->excuse)))
			return found;
	}
	for (unsigned i = 0; i < examiner->known_count; i++) {
		found.known = &examiner->known[i];
		excuses |= BIT(found.known->excuse);
		if (i && agrees_with(examiner, sequence, excuses))
			return found;
	}
	/* The last attempt above had every excuse, and left its judgement in `excused`. */
	if (examiner->known_count)
		found = first_of(&excused);
	found.may_be_noise = examiner->targets[0].slack &&
			     agrees_with(examiner, sequence, excuses | BIT(EXCUSE_INTRUSION));
	return found;
}

struct disagreement examine(struct examiner *examiner, const struct sequence *sequence)
{
	examiner->runs++;
	examiner->has_given_up =
		examiner->has_given_up || !examiner->run(sequence, examiner->histories);
	if (examiner->has_given_up)
		return (struct disagreement){0};
	judge(examiner->targets, sequence, examiner->histories, 0, &examiner->judgement);
	if (!examiner->judgement.first)
		return (struct disagreement){0};

	struct disagreement found = explain(examiner, sequence);

	/* Noise must not be taken for a known bug either. */
	found.may_be_noise |= found.known && examiner->targets[0].slack &&
			      agrees_with(examiner, sequence, BIT(EXCUSE_INTRUSION));
	return found;
}

struct disagreement examine_patiently(struct examiner *examiner, const struct sequence *sequence)
{
	struct disagreement found = examine(examiner, sequence);

	for (unsigned run = 1; run < RUNS_AGAINST_NOISE && found.may_be_noise; run++)
		found = examine(examiner, sequence);
	return found;
}
