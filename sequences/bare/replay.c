/* Runs the user's steps, and records for each one what was read and what was required. */
#include "lib/format.h"
#include "sequences/bare/questions.h"
#include "sequences/shrinker.h"

/* A short sequence is run up to this many times, to catch a bug that shows only now and then. */
#define MOST_RUNS	  50
#define MOST_INSTRUCTIONS 20000000

static unsigned runs_for(const struct sequence *sequence)
{
	uint64_t cost = 1;

	for (unsigned i = 0; i < sequence->count; i++) {
		const struct step *step = &sequence->steps[i];

		if (step->kind == STEP_PAUSE || step->kind == STEP_MIGRATE)
			return 1;
		cost += step->kind == STEP_RUN ? step->number : 0;
		cost += step->kind == STEP_HALT ? step->number * 100UL : 0;
	}
	return (unsigned)MAX(1, MIN(MOST_RUNS, MOST_INSTRUCTIONS / cost));
}

static void record_steps(struct check *check, const struct sequence *sequence,
			 const struct judgement *judgement)
{
	for (unsigned i = 0; i < sequence->count; i++) {
		const struct ruling *ruling = &judgement->of[i];
		char step[STEP_TEXT_MAX];
		char read[DEMAND_TEXT_MAX];
		char demand[DEMAND_TEXT_MAX];
		char seen[DISCORD_TEXT_MAX];

		step_format(&sequence->steps[i], step, sizeof(step));
		subject(check, "step=%u", i + 1);
		record(check,
		       "does=%s ~read=%s ~required=%s ~pmis=%u ~pmis_due=%u ~pmis_allowed=%u "
		       "~first_pmi_at=%lu wrong=\"%s\"",
		       step, reading_text(ruling, read), demand_text(ruling, demand), ruling->pmis,
		       ruling->pmis_due, ruling->pmis_allowed, ruling->first_pmi_at,
		       discord_text(ruling, seen));
	}
}

/* The run that is shown is the first that disagrees, or else the first. */
void replay(struct check *check, struct examiner *examiner)
{
	static struct judgement shown;
	const struct sequence *sequence = &steps_request()->steps;
	struct rate_of_strikes rate = {.runs = runs_for(sequence)};
	struct disagreement first = {0};
	unsigned unfit;
	const char *reason = why_unfit(examiner->targets, sequence, &unfit);

	if (reason) {
		skip(check, "step %u: %s", unfit + 1, reason);
		return;
	}
	find_known_bugs(examiner);
	for (unsigned run = 0; run < rate.runs; run++) {
		struct disagreement found = examine_patiently(examiner, sequence);

		if (!run || (found.discord && !first.discord)) {
			first = found;
			shown = examiner->judgement;
		}
		rate.strikes += found.discord != DISCORD_NONE;
	}
	if (examiner->has_given_up)
		return;
	record(check, "slack=%lu forces=%d runs=%u ~strikes=%u", examiner->targets[0].slack,
	       examiner->targets[0].can_force, rate.runs, rate.strikes);
	record_steps(check, sequence, &shown);
	/* Every step counts as an expectation, since at least no undue PMI may come during it. */
	check->expectations += sequence->count;
	report_finding(check, "", &first);
	if (first.discord)
		report_failure(check, "", &first);
}
