/* Runs generated sequences, and shrinks the first of each kind that disagrees with the model. */
#include "lib/format.h"
#include "lib/sentence.h"
#include "sequences/bare/questions.h"
#include "sequences/generator.h"
#include "sequences/shrinker.h"

#define MAX_CASES	 (DISCORDS + EXCUSES)
#define STEPS_PER_RECORD 7

#define FIRST_RUNS 4
/* A disagreement that does not come in each of the first runs gets this many, to find its rate. */
#define RUNS_FOR_RATE	    100
#define RUNS_TO_SHRINK	    400
#define RUNS_TO_SHRINK_RARE 3000
/* Shrinking gets few runs here, since each one takes a pause or a migration. */
#define DISTURBED_RUNS_TO_SHRINK 16

struct case_found {
	struct disagreement found;
	struct sequence sequence;
	/* The generator's number for the original sequence, or 0 for a known bug's own steps. */
	uint64_t number;
	uint64_t seen;
	struct rate_of_strikes rate;
};

struct exploration {
	struct examiner *examiner;
	unsigned case_count;
	struct case_found cases[MAX_CASES];
	uint64_t steps, readings, pmis_due, unrepeated;
};

static void count_demands(struct exploration *exploration, const struct sequence *sequence)
{
	exploration->steps += sequence->count;
	for (unsigned i = 0; i < sequence->count; i++) {
		const struct ruling *ruling = &exploration->examiner->judgement.of[i];

		exploration->readings += ruling->demand >= DEMAND_RANGE;
		exploration->pmis_due += ruling->pmis_due;
	}
}

static struct rate_of_strikes rate_of(struct examiner *examiner, const struct case_found *of)
{
	bool is_disturbed = steps_request()->disturbance != STEP_KINDS;
	struct rate_of_strikes rate =
		measure_strikes(examiner, &of->sequence, &of->found, is_disturbed ? 1 : FIRST_RUNS);

	if (rate.strikes == rate.runs || is_disturbed || of->found.known)
		return rate;
	return measure_strikes(examiner, &of->sequence, &of->found, RUNS_FOR_RATE);
}

/*
 * Shrinks a case, and returns whether to report it. On a machine with slack, a disagreement that
 * never comes again may have been noise of any kind.
 */
static bool study(struct examiner *examiner, struct case_found *of)
{
	bool is_disturbed = steps_request()->disturbance != STEP_KINDS;
	const struct known_bug *known = of->found.known;

	/* A bug that is excused is not worth shrinking, as it has steps of its own. */
	if (known && known->steps.count && !steps_request()->is_strict) {
		struct disagreement own = examine_patiently(examiner, &known->steps);

		if (own.known == known) {
			*of = (struct case_found){own, known->steps, .rate = {1, 1}};
			return true;
		}
	}
	of->rate = rate_of(examiner, of);
	if (!of->rate.strikes)
		return !examiner->targets[0].slack && !of->found.known;

	bool is_rare = of->rate.strikes < of->rate.runs;

	shrink(examiner, &of->sequence, &of->found,
	       is_rare ? 2 * of->rate.runs / of->rate.strikes : 1,
	       is_disturbed		     ? DISTURBED_RUNS_TO_SHRINK
	       : is_rare && !of->found.known ? RUNS_TO_SHRINK_RARE
					     : RUNS_TO_SHRINK);
	of->rate = rate_of(examiner, of);
	return true;
}

static void file_under_its_case(struct exploration *exploration, const struct sequence *sequence,
				uint64_t number, const struct disagreement *found)
{
	struct case_found *of = exploration->cases;

	while (of < exploration->cases + exploration->case_count && !are_alike(&of->found, found))
		of++;

	bool is_new = of == exploration->cases + exploration->case_count;
	uint64_t seen = is_new ? 0 : of->seen;

	/* A case that could not be repeated gives way to the next like it, the first few times. */
	if (is_new || (!of->rate.strikes && seen < FIRST_RUNS)) {
		*of = (struct case_found){.found = *found, .sequence = *sequence, .number = number};
		if (!study(exploration->examiner, of) && is_new) {
			exploration->unrepeated += !found->known;
			return;
		}
	}
	exploration->case_count += is_new;
	of->seen = seen + 1;
}

static void record_steps(struct check *check, unsigned number, const struct sequence *sequence)
{
	for (unsigned first = 0; first < sequence->count; first += STEPS_PER_RECORD) {
		char text[STEPS_PER_RECORD * STEP_TEXT_MAX];
		size_t used = 0;

		for (unsigned i = first; i < MIN(first + STEPS_PER_RECORD, sequence->count); i++) {
			used += format(text + used, sizeof(text) - used, "%s", used ? "," : "");
			used += step_format(&sequence->steps[i], text + used, sizeof(text) - used);
		}
		subject(check, "case=%u step=%u", number, first + 1);
		record(check, "does=%s", text);
	}
}

static void record_case(struct check *check, unsigned number, const struct case_found *of)
{
	const struct known_bug *known = of->found.known;
	char label[16];
	char seen[DISCORD_TEXT_MAX];

	format(label, sizeof(label), "case=%u ", number);
	subject(check, "case=%u", number);
	record(check,
	       "wrong=\"%s\" at=%u known=\"%s\" from=%lu ~sequences=%lu ~strikes=%u ~runs=%u",
	       discord_text(&of->found.ruling, seen), of->found.step + 1, known ? known->name : "",
	       of->number, of->seen, of->rate.strikes, of->rate.runs);
	record_steps(check, number, &of->sequence);
	subject(check, "%s", "");
	report_finding(check, label, &of->found);
	if (!known || steps_request()->is_strict)
		report_failure(check, label, &of->found);
}

/* The cases that no known bug explains come first, so that the headline is one of theirs. */
static void record_cases(struct check *check, const struct exploration *exploration)
{
	struct sentence names = {0};
	unsigned number = 0;

	for (unsigned i = 0; i < exploration->case_count; i++) {
		const struct known_bug *known = exploration->cases[i].found.known;

		if (known)
			say(&names, "%s%s", names.length ? " and " : "", known->name);
	}
	if (names.length)
		check_conclude(check, VERDICT_KNOWN, names.text);
	for (unsigned known = 0; known < 2; known++) {
		for (unsigned i = 0; i < exploration->case_count; i++) {
			const struct case_found *of = &exploration->cases[i];
			unsigned records = 4 + of->sequence.count / STEPS_PER_RECORD;

			if ((of->found.known != NULL) == known &&
			    check->records.count + records < MAX_RECORDS)
				record_case(check, ++number, of);
		}
	}
}

void explore(struct check *check, struct examiner *examiner)
{
	static struct exploration exploration;
	static struct sequence sequence;
	const struct steps_request *request = steps_request();

	exploration.examiner = examiner;
	find_known_bugs(examiner);
	for (uint64_t number = 1; number <= request->count; number++) {
		generate(examiner->targets, request->seed, number, request->disturbance, &sequence);

		struct disagreement found = examine_patiently(examiner, &sequence);

		if (examiner->has_given_up)
			return;
		count_demands(&exploration, &sequence);
		if (found.discord)
			file_under_its_case(&exploration, &sequence, number, &found);
	}
	record(check,
	       "seed=%lu sequences=%lu slack=%lu steps=%lu ~readings=%lu ~pmis_due=%lu "
	       "~unrepeated=%lu",
	       request->seed, request->count, examiner->targets[0].slack, exploration.steps,
	       exploration.readings, exploration.pmis_due, exploration.unrepeated);
	record_cases(check, &exploration);
	check->expectations += exploration.readings != 0;
	if (!exploration.readings && !exploration.case_count)
		inconclusive(check, "no reading could be judged");
}
