#include "linux/verdict.h"

#include <stdio.h>

#include "harness/answer/headline.h"
#include "harness/platform.h"
#include "lib/format.h"
#include "lib/string.h"
#include "linux/threads.h"
#include "pmu/perf/system.h"

#define WIDTH	      80
#define MOST_FAILURES 6

/* Lines after the first are indented by `overhang` more columns. */
static void wrap(int indent, int overhang, const char *text)
{
	for (int hang = 0; *text; hang = overhang) {
		size_t room = (size_t)(WIDTH - indent - hang);
		const char *space = strlen(text) > room ? memrchr(text, ' ', room + 1) : NULL;
		int length = (int)(space ? (size_t)(space - text) : strlen(text));

		(void)fprintf(stderr, "%*s%.*s\n", indent + hang, "", length, text);
		text += length + (space != NULL);
	}
}

PRINTF_LIKE(2, 3) static void print(int indent, const char *pattern, ...)
{
	char whole[2 * KIB];

	FORMAT_ARGUMENTS(whole, pattern);
	wrap(indent, 2, whole);
}

static void print_start(const struct outcome *outcome)
{
	struct sentence headline = {0}, figures = {0}, rest = {0};

	say_headline(&headline, outcome, options());
	print(0, "%s", headline.text);
	say_first_figures(&figures, outcome);
	print(2, "%s", figures.text);
	say_unknown_cause(&rest, outcome);
	say_separator(&rest, " ");
	say_tally(&rest, outcome);
	print(2, "%s", rest.text);
	if (cpus_found() > platform_cpu_count())
		print(2, "Not tested: %u of the machine's %u CPUs.",
		      cpus_found() - platform_cpu_count(), cpus_found());
}

static bool is_first_of_its_kind(const struct outcome *outcome, const struct result *result)
{
	const struct result *first = outcome->results;

	while (first < result && !fail_alike(first, result))
		first++;
	return first == result;
}

static void print_failures(const struct outcome *outcome)
{
	const struct note *core = broken_core(outcome);
	unsigned shown = 0;

	if (core) {
		print(2, "%s.", core->about.unit->reason);
		return;
	}
	for (unsigned i = 0; i < outcome->done && shown < MOST_FAILURES; i++) {
		const struct result *result = &outcome->results[i];
		struct sentence seen = {0};

		if ((result->verdict < VERDICT_FAIL && result->verdict != VERDICT_INCONCLUSIVE) ||
		    !is_first_of_its_kind(outcome, result))
			continue;
		shown++;
		if (result->verdict == VERDICT_FAIL)
			say_symptom(&seen, result);
		print(2, "%s: %s%s", result->check, seen.text, result->reason);
	}
}

static void print_findings(const struct outcome *outcome)
{
	for (unsigned i = 0; i < outcome->findings.kept; i++) {
		const char *id = outcome->findings.items[i].about.finding;
		struct sentence remedy = {0};

		if (!is_borne_out(id))
			continue;

		bool is_setting = say_remedy(&remedy, id);

		print(0, "%s (%s).", finding_title(id), id);
		print(2, "%s", remedy.text);
		for (const char *const *more = signs_product()->other_settings;
		     is_setting && *more;)
			print(2, "%s", *more++);
	}
}

/* pmuprobe changes no setting, but slow PMIs make Linux lower the rate, as with any profiler. */
static void print_if_rate_fell(void)
{
	int64_t before = linux_system()->max_sample_rate;
	int64_t now = perf_sysctl("perf_event_max_sample_rate");

	if (now < before)
		print(0,
		      "PMIs are slow here, so Linux lowered its highest sample rate to %ld during the "
		      "run. `sudo sysctl kernel.perf_event_max_sample_rate=%ld` restores it.",
		      now, before);
}

void print_verdict(const struct outcome *outcome)
{
	print_start(outcome);
	print_failures(outcome);
	print_findings(outcome);
	print_if_rate_fell();
	print(0, "Your tools");
	for (unsigned tool = 0; tool_titles[tool]; tool++) {
		char row[KIB];
		size_t used = format(row, sizeof(row), "%-16s %-7s ", tool_titles[tool],
				     tool_answer(tool)->works);

		format(row + used, sizeof(row) - used, "%s", tool_answer(tool)->reason);
		wrap(2, (int)used, row);
	}
}
