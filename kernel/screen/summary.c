#include "kernel/screen/summary.h"

#include "kernel/screen/sentence.h"
#include "lib/string.h"

#define PROGRESS_WIDTH 20
#define MAX_CPU_LINES  3

/* How much there is room for. */
struct detail {
	bool gaps;	    /* blank rows between sections */
	bool every_unit;    /* otherwise only those in trouble have a row of their own */
	bool evidence;	    /* the findings' figures */
	unsigned records;   /* of each failed check */
	unsigned explained; /* failed checks with their numbers; the rest are only named */
};

static const struct detail details[] = {
	{true, true, true, RECORDS_PER_FAILURE, DIGEST_MAX_FAILURES},
	{true, false, true, RECORDS_PER_FAILURE, DIGEST_MAX_FAILURES},
	{true, false, true, 1, DIGEST_MAX_FAILURES},
	{false, false, false, 1, DIGEST_MAX_FAILURES},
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

static void add_row(struct section *section, const char *label, const char *record,
		    const char *pattern)
{
	section->label = label;
	if (*record)
		say_fields(&section->row, record, pattern);
	end_row(section, STYLE_PLAIN);
}

static bool field_is(const char *record, const char *key, const char *wanted)
{
	char value[DIGEST_NAME_SIZE];

	return strcmp(record_value(record, key, value, sizeof(value)), wanted) == 0;
}

static enum style say_verdict(struct sentence *row, const struct digest *digest)
{
	unsigned done = digest->passed + digest->failed + digest->skipped + digest->known.seen;
	bool passed = !digest->failed && digest->selected_check_ran;

	if (*digest->bail_out) {
		say(row, "STOPPED%s%s: %s", *digest->running ? " in " : "", digest->running,
		    digest->bail_out);
		return STYLE_BANNER_BAD;
	}
	if (!digest->ended && digest->planned) {
		say(row, "RUNNING [");
		for (unsigned i = 0; i < PROGRESS_WIDTH; i++)
			say(row, "%c", i < done * PROGRESS_WIDTH / digest->planned ? '#' : '.');
		say(row, "] %u of %u done  %s", done, digest->planned, digest->running);
	}
	if (!digest->ended)
		return STYLE_BANNER_NOTICE;
	say(row, "%s: %u passed, %u failed, %u skipped",
	    passed	     ? "PASSED"
	    : digest->failed ? "FAILED"
			     : "NOT TESTED, all that was asked for skipped",
	    digest->passed, digest->failed, digest->skipped);
	if (digest->known.seen)
		say(row, ", %u known errata", digest->known.seen);
	return passed ? STYLE_BANNER_GOOD : STYLE_BANNER_BAD;
}

static void add_banners(struct grid *grid, const struct digest *digest,
			const struct summary_notes *notes)
{
	struct section banners = {.grid = grid};

	grid_add(grid, NULL, STYLE_BANNER, notes->title);
	if (field_is(digest->meta, "platform", "emulated"))
		grid_add(grid, NULL, STYLE_BANNER_NOTICE,
			 "EMULATED PMU: this is no evidence about the real CPU of that name.");
	end_row(&banners, say_verdict(&banners.row, digest));
	if (notes->status)
		grid_add(grid, NULL, STYLE_NOTICE, notes->status);
}

static void add_machine(struct grid *grid, const struct digest *digest,
			const struct summary_notes *notes, const struct detail *detail)
{
	struct section machine = {grid, "CPU", .gap_first = detail->gaps};

	for (unsigned i = 0; i < MIN(digest->cpus.kept, MAX_CPU_LINES); i++) {
		const char *cpu = digest->cpus.items[i];

		say_fields(&machine.row, cpu, "{cpus}: ");
		say_fields(&machine.row, cpu, field_is(cpu, "brand", "") ? "{vendor}" : "{brand}");
		say_fields(
			&machine.row, cpu,
			", family {family} model {model} stepping {stepping}[, microcode {microcode}]");
		if (!field_is(cpu, "core_type", "uniform"))
			say_fields(&machine.row, cpu, "[, {core_type}]");
		if (!field_is(cpu, "hypervisor", "none"))
			say_fields(&machine.row, cpu, "[, hypervisor {hypervisor}]");
		if (i == MAX_CPU_LINES - 1 && digest->cpus.seen > MAX_CPU_LINES)
			say(&machine.row, " (+%u more kinds)", digest->cpus.seen - MAX_CPU_LINES);
		end_row(&machine, STYLE_PLAIN);
	}
	add_row(&machine, "Board", digest->board,
		"[{vendor} ]{product}[, firmware {firmware_version}][ of {firmware_date}]");
	add_row(&machine, "Boot", digest->meta,
		"{firmware}, loader {loader}[, {apic}], CPUs: {cpus}[ of {cpus_found}][, {options}]");
	machine.label = "Log";
	say(&machine.row, "%s", notes->log_place);
	end_row(&machine, notes->log_is_lost ? STYLE_NOTICE : STYLE_PLAIN);
}

static enum style style_of_unit(const char *unit)
{
	if (field_is(unit, "state", "working"))
		return STYLE_GOOD;
	bool harmless = field_is(unit, "state", "absent") || field_is(unit, "state", "unsupported");

	return harmless && !field_is(unit, "name", "core") ? STYLE_PLAIN : STYLE_BAD;
}

/* The CPUs are named only where they differ, which shows as several records for one unit. */
static void say_unit_name(struct sentence *row, const struct digest_lines *units, const char *unit)
{
	char name[DIGEST_NAME_SIZE];
	unsigned records = 0;

	record_value(unit, "name", name, sizeof(name));
	for (unsigned i = 0; i < units->kept; i++)
		records += field_is(units->items[i], "name", name);
	say_fields(row, unit, records > 1 ? "{name} (CPU {cpus})" : "{name}");
}

static bool has_own_row(const char *unit, const struct detail *detail)
{
	return detail->every_unit || style_of_unit(unit) == STYLE_BAD ||
	       field_is(unit, "name", "core");
}

static void add_units(struct grid *grid, const struct digest *digest, const struct detail *detail)
{
	static const char *const quiet_states[] = {"working", "absent", "unsupported"};
	const struct digest_lines *units = &digest->units;
	struct section section = {grid, "Units", .gap_first = detail->gaps};

	for (unsigned i = 0; i < units->kept; i++) {
		if (!has_own_row(units->items[i], detail))
			continue;
		say_unit_name(&section.row, units, units->items[i]);
		say_fields(&section.row, units->items[i],
			   " {state}[, {counters} counters][ of {width} bits][: {reason}]");
		end_row(&section, style_of_unit(units->items[i]));
	}
	for (size_t state = 0; state < ARRAY_SIZE(quiet_states); state++) {
		for (unsigned i = 0; i < units->kept; i++) {
			if (has_own_row(units->items[i], detail) ||
			    !field_is(units->items[i], "state", quiet_states[state]))
				continue;
			say(&section.row, "%s%s", section.row.length ? "" : quiet_states[state],
			    section.row.length ? ", " : ": ");
			say_unit_name(&section.row, units, units->items[i]);
		}
		end_row(&section, state == 0 ? STYLE_GOOD : STYLE_PLAIN);
	}
	if (units->seen > units->kept)
		say(&section.row, "+%u more in the log", units->seen - units->kept);
	end_row(&section, STYLE_PLAIN);
	add_row(&section, "PMIs", digest->pmis,
		"{delivered} of {expected} delivered at period {period}, as {delivery}, on CPU {cpus}");
}

static void add_names(struct section *section, const char *label, const struct digest_lines *names)
{
	section->label = label;
	for (unsigned i = 0; i < names->kept; i++) {
		say_separator(&section->row, ", ");
		say(&section->row, "%s", names->items[i]);
	}
	end_row(section, STYLE_NOTICE);
}

static void add_findings(struct grid *grid, const struct digest *digest,
			 const struct detail *detail)
{
	struct section section = {grid, "Findings", .gap_first = detail->gaps};

	for (unsigned i = 0; i < digest->findings.kept; i++) {
		const char *finding = digest->findings.items[i];

		say_separator(&section.row, ", ");
		say_fields(&section.row, finding, "{id}");
		if (detail->evidence) {
			say_fields(&section.row, finding, "[ (CPU {cpus})]");
			say(&section.row, " %s", record_after(finding, "check cpus id "));
			end_row(&section, STYLE_NOTICE);
		}
	}
	end_row(&section, STYLE_NOTICE);
	add_names(&section, "Errata", &digest->known);
	add_names(&section, "Unsure", &digest->inconclusive);
}

static void explain_failure(struct section *section, const struct failure *failure,
			    unsigned records)
{
	unsigned shown = MIN(failure->records_seen, records);

	say(&section->row, "%s%s%s", failure->check, *failure->error ? " error: " : "",
	    failure->error);
	for (unsigned i = 0; i < shown; i++) {
		if (i || *failure->error) {
			end_row(section, STYLE_BAD);
			say(&section->row, " ");
		}
		say_fields(&section->row, failure->records[i], "[ (CPU {cpus})]");
		say(&section->row, " %s", record_after(failure->records[i], "check cpus "));
	}
	if (failure->records_seen > shown)
		say(&section->row, " (+%u more)", failure->records_seen - shown);
	end_row(section, STYLE_BAD);
}

static void add_failures(struct grid *grid, const struct digest *digest,
			 const struct detail *detail)
{
	struct section section = {grid, "Failed", .gap_first = detail->gaps};

	for (unsigned i = 0; i < MIN(digest->failed, DIGEST_MAX_FAILURES); i++) {
		if (i < detail->explained) {
			explain_failure(&section, &digest->failures[i], detail->records);
		} else {
			say_separator(&section.row, ", ");
			say(&section.row, "%s", digest->failures[i].check);
		}
	}
	if (digest->failed > DIGEST_MAX_FAILURES)
		say(&section.row, " (+%u more)", digest->failed - DIGEST_MAX_FAILURES);
	end_row(&section, STYLE_BAD);
}

static bool fits(struct grid *grid, const struct digest *digest, const struct summary_notes *notes,
		 const struct detail *detail)
{
	grid_clear_from(grid, 0);
	add_banners(grid, digest, notes);
	add_machine(grid, digest, notes, detail);
	add_units(grid, digest, detail);
	add_findings(grid, digest, detail);
	add_failures(grid, digest, detail);
	return grid->used <= grid->rows;
}

void summary_draw(struct grid *grid, const struct digest *digest, const struct summary_notes *notes)
{
	struct detail tersest = details[ARRAY_SIZE(details) - 1];

	for (size_t i = 0; i < ARRAY_SIZE(details); i++)
		if (fits(grid, digest, notes, &details[i]))
			return;
	/* The first failure keeps its numbers whatever happens: it is often the cause of the rest.
	 */
	for (tersest.explained = MIN(digest->failed, grid->rows); tersest.explained > 1;) {
		tersest.explained--;
		if (fits(grid, digest, notes, &tersest))
			return;
	}
	grid_clear_from(grid, grid->rows - 1);
	grid_add(grid, NULL, STYLE_BANNER_NOTICE, "The rest is only in the log.");
}
