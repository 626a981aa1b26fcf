#include "kernel/plan.h"

#include "harness/options.h"
#include "kernel/output.h"
#include "lib/glob.h"
#include "lib/string.h"
#include "tests/measure.h"

static bool runs_before(const struct declaration *a, const struct declaration *b)
{
	if (a->group != b->group)
		return a->group < b->group;

	int by_file = strcmp(a->file, b->file);

	return by_file ? by_file < 0 : a->line < b->line;
}

static void insert(struct plan *plan, const struct declaration *check)
{
	unsigned place = plan->count++;

	if (place == MAX_CHECKS)
		bail_out("more than %d checks", MAX_CHECKS);
	for (; place && runs_before(check, plan->checks[place - 1]); place--)
		plan->checks[place] = plan->checks[place - 1];
	plan->checks[place] = check;
}

static size_t declared(void)
{
	return (size_t)(checks_end - checks_start);
}

static void require_match(const char *pattern, size_t length)
{
	for (size_t i = 0; i < declared(); i++) {
		if (glob_match(pattern, length, checks_start[i]->name))
			return;
	}
	bail_out("option only: no check matches '%.*s'", (int)length, pattern);
}

const struct plan *plan_checks(void)
{
	static struct plan plan;
	const char *only = options()->only;
	const struct measure_request *question = measure_request_load();

	if (*question->problem)
		bail_out("%s", question->problem);
	if (question->event_count)
		insert(&plan, &measure_declaration);

	for (const char *pattern = only; pattern;) {
		const char *comma = strchr(pattern, ',');

		require_match(pattern, comma ? (size_t)(comma - pattern) : strlen(pattern));
		pattern = comma ? comma + 1 : NULL;
	}
	for (size_t i = 0; i < declared(); i++) {
		const struct declaration *check = checks_start[i];
		bool wanted = only ? glob_match_any(only, check->name) : !question->event_count;

		if (wanted || check->needs & RUNS_ALWAYS)
			insert(&plan, check);
	}
	return &plan;
}
