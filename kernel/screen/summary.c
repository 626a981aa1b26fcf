#include "kernel/screen/summary.h"

#include "harness/answer/headline.h"
#include "lib/string.h"

#define PROGRESS_WIDTH 20
#define MAX_CPU_LINES  3

/* How much detail the summary has room for. */
struct detail {
	bool gaps;	 /* blank rows between sections */
	bool every_unit; /* If false, only the units in trouble have a row of their own. */
	bool evidence;	 /* the findings' figures */
	bool remedies;
	unsigned records; /* how many records each failed check shows */
	/* This many failed checks show their numbers; the rest are only named. */
	unsigned explained;
};

static const struct detail details[] = {
	{true, true, true, true, NOTES_PER_FAILURE, MAX_CHECKS},
	{true, false, true, true, NOTES_PER_FAILURE, MAX_CHECKS},
	{false, false, true, true, 1, MAX_CHECKS},
	{false, false, false, true, 1, MAX_CHECKS},
	{false, false, false, true, 1, 1},
	{false, false, false, false, 1, MAX_CHECKS},
};

/* A section's rows: only the first carries the label. */
struct section {
	struct grid *grid;
	const char *label;
	bool gap_first;
	struct sentence row;
};

static void end_row(struct section *section, enum style style)
{
	if (!section->row.length)
		return;
	if (section->gap_first)
		grid_add(section->grid, NULL, STYLE_PLAIN, "");
	grid_add(section->grid, section->label, style, section->row.text);
	section->gap_first = false;
	section->label = section->label ? "" : NULL;
	section->row.length = 0;
}

static void add_row(struct section *section, const char *label, const char *text, enum style style)
{
	section->label = label;
	say(&section->row, "%s", text);
	end_row(section, style);
}

static void say_progress(struct sentence *row, const struct outcome *outcome)
{
	say(row, "RUNNING [");
	for (unsigned i = 0; i < PROGRESS_WIDTH; i++)
		say(row, "%c", i < outcome->done * PROGRESS_WIDTH / outcome->planned ? '#' : '.');
	say(row, "] %u of %u done  %s", outcome->done, outcome->planned, outcome->running ?: "");
}

static void add_banners(struct grid *grid, const struct outcome *outcome,
			const struct summary_notes *notes)
{
	struct section banners = {.grid = grid};

	grid_add(grid, NULL, STYLE_BANNER, notes->title);
	if (starts_with(notes->options->platform, "emulated"))
		grid_add(grid, NULL, STYLE_BANNER_NOTICE,
			 "EMULATED PMU: this is no evidence about the real CPU of that name.");
	if (outcome->verdict == RUN_STOPPED) {
		say(&banners.row, "STOPPED%s%s: %s", outcome->running ? " in " : "",
		    outcome->running ?: "", outcome->why);
		end_row(&banners, STYLE_BANNER_BAD);
	} else if (outcome->verdict != RUN_UNDER_WAY) {
		say_headline(&banners.row, outcome, notes->options);
		end_row(&banners,
			outcome->verdict == RUN_PASSED ? STYLE_BANNER_GOOD : STYLE_BANNER_BAD);
		say_unknown_cause(&banners.row, outcome);
		say_separator(&banners.row, " ");
		say_tally(&banners.row, outcome);
		end_row(&banners, STYLE_PLAIN);
	} else if (outcome->planned) {
		say_progress(&banners.row, outcome);
		end_row(&banners, STYLE_BANNER_NOTICE);
	}
	if (notes->status)
		grid_add(grid, NULL, STYLE_NOTICE, notes->status);
}

static void say_cpu(struct sentence *row, const struct note *note)
{
	const struct identity *cpu = &note->about.pmu->cpu;

	say(row, "%s: %s, family 0x%x model 0x%x stepping %u, microcode 0x%lx", note->cpus,
	    *cpu->brand ? cpu->brand : cpu->vendor_name, cpu->family, cpu->model, cpu->stepping,
	    note->about.pmu->microcode);
	if (cpu->core_type != CORE_UNIFORM)
		say(row, ", %s", core_type_name(cpu->core_type));
	if (cpu->is_guest)
		say(row, ", hypervisor %s", cpu->hypervisor);
}

static void add_machine(struct grid *grid, const struct outcome *outcome,
			const struct summary_notes *notes, const struct detail *detail)
{
	const struct notes *cpus = &outcome->cpus;
	struct section machine = {grid, "CPU", .gap_first = detail->gaps};

	for (unsigned i = 0; i < MIN(cpus->kept, MAX_CPU_LINES); i++) {
		say_cpu(&machine.row, &cpus->items[i]);
		if (i == MAX_CPU_LINES - 1 && cpus->seen > MAX_CPU_LINES)
			say(&machine.row, " (+%u more kinds)", cpus->seen - MAX_CPU_LINES);
		end_row(&machine, STYLE_PLAIN);
	}
	add_row(&machine, "Board", notes->board, STYLE_PLAIN);
	add_row(&machine, "Boot", notes->boot, STYLE_PLAIN);
	add_row(&machine, "Log", notes->log_place, notes->log_is_lost ? STYLE_NOTICE : STYLE_PLAIN);
}

static enum style style_of_unit(const struct unit *unit)
{
	if (unit->state == UNIT_WORKING)
		return STYLE_GOOD;
	return unit->state <= UNIT_UNSUPPORTED && unit->kind != UNIT_CORE ? STYLE_PLAIN : STYLE_BAD;
}

/* The CPUs are named only where they differ, which shows as several notes for one unit. */
static void say_unit_name(struct sentence *row, const struct notes *units, const struct note *note)
{
	enum unit_kind kind = note->about.unit->kind;
	unsigned notes = 0;

	for (unsigned i = 0; i < units->kept; i++)
		notes += units->items[i].about.unit->kind == kind;
	say(row, "%s", unit_name(kind));
	if (notes > 1)
		say(row, " (CPU %s)", note->cpus);
}

static bool has_own_row(const struct unit *unit, const struct detail *detail)
{
	return detail->every_unit || style_of_unit(unit) == STYLE_BAD || unit->kind == UNIT_CORE;
}

static void add_units(struct grid *grid, const struct outcome *outcome, const struct detail *detail)
{
	static const enum unit_state quiet_states[] = {UNIT_WORKING, UNIT_ABSENT, UNIT_UNSUPPORTED};
	const struct notes *units = &outcome->units;
	struct section section = {grid, "Units", .gap_first = detail->gaps};

	for (unsigned i = 0; i < units->kept; i++) {
		const struct unit *unit = units->items[i].about.unit;

		if (!has_own_row(unit, detail))
			continue;
		say_unit_name(&section.row, units, &units->items[i]);
		say(&section.row, " %s", unit_state_name(unit->state));
		if (*unit->layout)
			say(&section.row, ", %s", unit->layout);
		if (unit->state != UNIT_WORKING)
			say(&section.row, ": %s", unit->reason);
		end_row(&section, style_of_unit(unit));
	}
	for (size_t state = 0; state < ARRAY_SIZE(quiet_states); state++) {
		for (unsigned i = 0; i < units->kept; i++) {
			const struct unit *unit = units->items[i].about.unit;

			if (has_own_row(unit, detail) || unit->state != quiet_states[state])
				continue;
			say(&section.row, "%s%s",
			    section.row.length ? "" : unit_state_name(unit->state),
			    section.row.length ? ", " : ": ");
			say_unit_name(&section.row, units, &units->items[i]);
		}
		end_row(&section, quiet_states[state] == UNIT_WORKING ? STYLE_GOOD : STYLE_PLAIN);
	}
	if (units->seen > units->kept)
		say(&section.row, "+%u more in the log", units->seen - units->kept);
	end_row(&section, STYLE_PLAIN);
	add_row(&section, "PMIs", outcome->headline, STYLE_PLAIN);
}

static void add_names(struct section *section, const char *label, const struct outcome *outcome,
		      enum verdict verdict)
{
	section->label = label;
	for (unsigned i = 0; i < outcome->done; i++) {
		if (outcome->results[i].verdict != verdict)
			continue;
		say_separator(&section->row, ", ");
		say(&section->row, "%s", outcome->results[i].check);
	}
	end_row(section, STYLE_NOTICE);
}

static void add_findings(struct grid *grid, const struct outcome *outcome,
			 const struct detail *detail)
{
	struct section section = {grid, "Findings", .gap_first = detail->gaps};

	for (unsigned i = 0; i < outcome->findings.kept; i++) {
		const struct note *note = &outcome->findings.items[i];

		if (!is_borne_out(note->about.finding))
			continue;
		say_separator(&section.row, ", ");
		say(&section.row, "%s", note->about.finding);
		if (detail->evidence)
			say(&section.row, " (CPU %s) %s", note->cpus, note->pairs);
		if (detail->remedies) {
			end_row(&section, STYLE_NOTICE);
			section.label = "  remedy";
			say_remedy(&section.row, note->about.finding);
			section.row.text[first_sentence(section.row.text)] = '\0';
			end_row(&section, STYLE_PLAIN);
			section.label = "";
		}
	}
	end_row(&section, STYLE_NOTICE);
	add_names(&section, "Errata", outcome, VERDICT_KNOWN);
	add_names(&section, "Unsure", outcome, VERDICT_INCONCLUSIVE);
}

static void explain_failure(struct section *section, const struct result *result, unsigned records)
{
	unsigned shown = MIN(result->failures_seen, records);
	bool is_error = result->verdict == VERDICT_ERROR;

	say(&section->row, "%s", result->check);
	if (is_error)
		say(&section->row, " error: %s", result->reason);
	for (unsigned i = 0; i < shown; i++) {
		if (i || is_error) {
			end_row(section, STYLE_BAD);
			say(&section->row, " ");
		}
		say(&section->row, " (CPU %s) %s", result->failures[i].cpus,
		    result->failures[i].pairs);
	}
	if (result->failures_seen > shown)
		say(&section->row, " (+%u more)", result->failures_seen - shown);
	end_row(section, STYLE_BAD);
}

static void add_failures(struct grid *grid, const struct outcome *outcome,
			 const struct detail *detail)
{
	struct section section = {grid, "Failed", .gap_first = detail->gaps};
	unsigned failed = 0;

	for (unsigned i = 0; i < outcome->done; i++) {
		const struct result *result = &outcome->results[i];

		if (result->verdict < VERDICT_FAIL)
			continue;
		if (failed++ < detail->explained) {
			explain_failure(&section, result, detail->records);
		} else {
			say_separator(&section.row, ", ");
			say(&section.row, "%s", result->check);
		}
	}
	end_row(&section, STYLE_BAD);
}

static bool fits(struct grid *grid, const struct outcome *outcome,
		 const struct summary_notes *notes, const struct detail *detail)
{
	grid_clear_from(grid, 0);
	add_banners(grid, outcome, notes);
	add_machine(grid, outcome, notes, detail);
	add_units(grid, outcome, detail);
	add_findings(grid, outcome, detail);
	add_failures(grid, outcome, detail);
	return grid->used <= grid->rows;
}

void summary_draw(struct grid *grid, const struct outcome *outcome,
		  const struct summary_notes *notes)
{
	struct detail tersest = details[ARRAY_SIZE(details) - 1];

	for (size_t i = 0; i < ARRAY_SIZE(details); i++)
		if (fits(grid, outcome, notes, &details[i]))
			return;
	/* The first failure keeps its numbers whatever happens: it is often the cause of the rest.
	 */
	for (tersest.explained = grid->rows; tersest.explained > 1;) {
		tersest.explained--;
		if (fits(grid, outcome, notes, &tersest))
			return;
	}
	grid_clear_from(grid, grid->rows - 1);
	grid_add(grid, NULL, STYLE_BANNER_NOTICE, "The rest is only in the log.");
}
