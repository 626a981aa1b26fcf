#include "harness/answer/headline.h"

#include "lib/format.h"
#include "lib/glob.h"

#define MOST_OTHERS 3

static const struct result *first_with(const struct outcome *outcome, enum verdict verdict)
{
	for (unsigned i = 0; i < outcome->done; i++)
		if (outcome->results[i].verdict == verdict)
			return &outcome->results[i];
	return NULL;
}

static bool has_result(const struct outcome *outcome, const char *check)
{
	for (unsigned i = 0; i < outcome->done; i++)
		if (strcmp(outcome->results[i].check, check) == 0)
			return true;
	return false;
}

static const struct note *first_core(const struct outcome *outcome, bool works)
{
	for (unsigned i = 0; i < outcome->units.kept; i++) {
		const struct unit *unit = outcome->units.items[i].about.unit;

		if (unit->kind == UNIT_CORE && (unit->state == UNIT_WORKING) == works)
			return &outcome->units.items[i];
	}
	return NULL;
}

const struct note *broken_core(const struct outcome *outcome)
{
	return first_core(outcome, false);
}

static void say_core(struct sentence *text, const struct outcome *outcome, const struct note *core)
{
	const struct core_state *row = core_states;

	while (strcmp(row->state, unit_state_name(core->about.unit->state)) != 0)
		row++;
	say(text, "%s", row->verdict);
	if (first_core(outcome, true))
		say(text, " (CPU%s %s)",
		    strchr(core->cpus, '-') || strchr(core->cpus, ',') ? "s" : "", core->cpus);
}

/* The most basic checks run first, so the headline names the first that failed. */
static void say_why_failed(struct sentence *text, const struct outcome *outcome)
{
	const struct result *failed = first_with(outcome, VERDICT_FAIL);
	const struct result *error = first_with(outcome, VERDICT_ERROR),
			    *unshown = outcome->unshown;

	if (broken_core(outcome)) {
		say_core(text, outcome, broken_core(outcome));
	} else if (failed) {
		say_symptom(text, failed);
		say(text, " (%s)", failed->check);
	} else if (error) {
		say(text, "pmuprobe could not finish %s", error->check);
	} else if (!outcome->measured) {
		say(text, "nothing was measured: every check that was asked for skipped");
	} else {
		say(text, "the PMU was not shown to work: %s skipped (%s%s)", unshown->check,
		    unshown->verdict == VERDICT_INCONCLUSIVE ? "inconclusive: " : "",
		    unshown->reason);
	}
}

static void say_once(struct sentence *list, const char *separator, const char *item)
{
	if (strstr(list->text, item))
		return;
	say_separator(list, separator);
	say(list, "%s", item);
}

static void say_errata(struct sentence *list, const struct outcome *outcome, const char *separator)
{
	for (unsigned i = 0; i < outcome->done; i++)
		if (outcome->results[i].verdict == VERDICT_KNOWN)
			say_once(list, separator, outcome->results[i].reason);
}

static void say_what_passed(struct sentence *text, const struct outcome *outcome,
			    const struct options *asked)
{
	static const char *const disturbances[][2] = {{"disturb_pause", "a pause"},
						      {"disturb_migrate", "a migration"},
						      {"disturb_reset", "a reset"}};
	struct sentence apart = {0};

	say_errata(&apart, outcome, " and ");
	for (unsigned i = 0; i < outcome->findings.kept; i++)
		if (is_deviation(outcome->findings.items[i].about.finding))
			say_once(&apart, " and ", outcome->findings.items[i].about.finding);
	if (has_result(outcome, "replay") || has_result(outcome, "explore"))
		say(text, "the steps did what the architecture requires");
	else if (asked->only)
		say(text, "nothing is wrong in only=%s%s%s", asked->only,
		    asked->skip ? " skip=" : "", asked->skip ?: "");
	else if (asked->skip)
		say(text, "nothing is wrong with skip=%s", asked->skip);
	else
		say(text, "the PMU %s",
		    apart.length ? "works" : "counts and interrupts as it should");
	for (size_t i = 0; i < ARRAY_SIZE(disturbances); i++)
		if (has_result(outcome, disturbances[i][0]))
			say(text, ", across %s", disturbances[i][1]);
	if (apart.length)
		say(text, ", apart from %s", apart.text);
}

void say_headline(struct sentence *text, const struct outcome *outcome, const struct options *asked)
{
	say(text, "%s%s: ", outcome->verdict == RUN_PASSED ? "PASS" : "FAIL",
	    starts_with(asked->platform, "emulated") ? " (emulated)" : "");
	if (outcome->verdict != RUN_PASSED)
		say_why_failed(text, outcome);
	else if (has_result(outcome, "measure"))
		say(text, "the snippet was measured; this is no test of the PMU");
	else
		say_what_passed(text, outcome, asked);
}

void say_tally(struct sentence *text, const struct outcome *outcome)
{
	static const struct {
		enum verdict verdict;
		const char *words;
	} parts[] = {{VERDICT_FAIL, "failed"},
		     {VERDICT_ERROR, "could not finish"},
		     {VERDICT_KNOWN, "met a known erratum"},
		     {VERDICT_INCONCLUSIVE, "inconclusive"},
		     {VERDICT_SKIP, "skipped"}};
	const unsigned *tally = outcome->tally;
	struct sentence errata = {0};

	say_errata(&errata, outcome, ", ");
	say(text, "%u check%s passed", tally[VERDICT_PASS], tally[VERDICT_PASS] == 1 ? "" : "s");
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		if (tally[parts[i].verdict])
			say(text, ", %u %s", tally[parts[i].verdict], parts[i].words);
		if (parts[i].verdict == VERDICT_KNOWN && errata.length)
			say(text, " (%s)", errata.text);
	}
	say(text, ".");
}

void say_first_figures(struct sentence *text, const struct outcome *outcome)
{
	const struct result *failed = first_with(outcome, VERDICT_FAIL);
	unsigned others = 0;

	if (!failed || broken_core(outcome) || !failed->failures_seen)
		return;

	const char *pairs = failed->failures[0].pairs, *what = strstr(pairs, "what=");

	say(text, "CPU %s%s%.*s", failed->failures[0].cpus, what > pairs ? " " : "",
	    (int)(what > pairs ? what - pairs - 1 : 0), pairs);
	say_filled(text, ": expected {expected}, observed {observed}.", pairs);
	while (++failed < outcome->results + outcome->done)
		if (failed->verdict == VERDICT_FAIL && others++ < MOST_OTHERS)
			say(text, "%s%s", others == 1 ? " Also failed: " : ", ", failed->check);
	if (others)
		say(text, "%s.", others > MOST_OTHERS ? " and more" : "");
}

static const char *cause_of(const struct result *result)
{
	for (unsigned i = 0; i < result->findings_seen; i++)
		if (is_cause(result->findings[i]))
			return result->findings[i];
	return NULL;
}

void say_unknown_cause(struct sentence *text, const struct outcome *outcome)
{
	const struct result *failed = first_with(outcome, VERDICT_FAIL);
	const struct unexplained *row = unexplained;
	char pairs[2 * FIELD_SIZE];

	if (!failed || broken_core(outcome) ||
	    glob_match_any("measure,replay,explore", failed->check))
		return;
	for (const struct result *at = failed; at < outcome->results + outcome->done; at++) {
		const char *cause = at->verdict == VERDICT_FAIL ? cause_of(at) : NULL;

		if (!cause)
			continue;
		format(pairs, sizeof(pairs), "id=%s check=%s", cause, at->check);
		if (at != failed)
			say_filled(text, clue_to_unexplained, pairs);
		return;
	}
	while (!signs_hold(row->when))
		row++;
	format(pairs, sizeof(pairs), "check=%s", failed->check);
	say_filled(text, row->text, pairs);
}
