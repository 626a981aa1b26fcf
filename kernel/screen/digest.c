#include "kernel/screen/digest.h"

#include "harness/records.h"
#include "lib/format.h"
#include "lib/glob.h"
#include "lib/number.h"
#include "lib/string.h"

#define KEEP(field, text) format(field, sizeof(field), "%s", text)

static const char *next_field(const char *text)
{
	const char *end = pair_end(text);

	return *end ? end + 1 : end;
}

/* Past the # and the kind. */
static const char *first_field(const char *record)
{
	return next_field(next_field(record));
}

static bool has_key(const char *field, const char *key, size_t length)
{
	return strncmp(field, key, length) == 0 && field[length] == '=';
}

const char *record_value(const char *record, const char *key, char *value, size_t size)
{
	const char *field = first_field(record);
	size_t length = 0;

	while (*field && !has_key(field, key, strlen(key)))
		field = next_field(field);
	const char *text = *field ? field + strlen(key) + 1 : field;
	char end = *text == '"' ? *text++ : ' ';

	for (; *text && *text != end && length + 1 < size; text++) {
		if (*text == '\\' && text[1])
			text++;
		value[length++] = *text;
	}
	value[length] = '\0';
	return value;
}

const char *record_after(const char *record, const char *keys)
{
	const char *field = first_field(record);

	for (const char *key = keys; *key;) {
		const char *next_key = next_field(key);

		if (has_key(field, key, (size_t)(next_key - key) - 1)) {
			field = next_field(field);
			key = keys;
		} else {
			key = next_key;
		}
	}
	return field;
}

static void keep_line(struct digest_lines *lines, const char *line)
{
	if (lines->kept < DIGEST_MAX_LINES)
		format(lines->items[lines->kept++], DIGEST_LINE_SIZE, "%s", line);
	lines->seen++;
}

static void add_finding(struct digest_lines *findings, const char *line)
{
	char id[DIGEST_NAME_SIZE];
	char other[DIGEST_NAME_SIZE];

	record_value(line, "id", id, sizeof(id));
	for (unsigned i = 0; i < findings->kept; i++)
		if (strcmp(record_value(findings->items[i], "id", other, sizeof(other)), id) == 0)
			return;
	keep_line(findings, line);
}

static void add_failure(struct digest *digest, const char *name, const char *directive)
{
	KEEP(digest->pending.check, name);
	if (starts_with(directive, "# ERROR"))
		KEEP(digest->pending.error, first_field(directive));
	if (digest->failed < DIGEST_MAX_FAILURES)
		digest->failures[digest->failed] = digest->pending;
	digest->failed++;
}

/* `rest` is "N name [# DIRECTIVE reason]". */
static void add_result(struct digest *digest, bool ok, const char *rest, const char *only)
{
	const char *directive = next_field(next_field(rest));
	bool skipped = starts_with(directive, "# SKIP");
	char name[DIGEST_NAME_SIZE];
	char *space;

	KEEP(name, next_field(rest));
	if ((space = strchr(name, ' ')))
		*space = '\0';

	if (!ok)
		add_failure(digest, name, directive);
	else if (skipped)
		digest->skipped++;
	else if (starts_with(directive, "# XFAIL"))
		keep_line(&digest->known, name);
	else
		digest->passed++;
	if (starts_with(directive, "# SKIP inconclusive"))
		keep_line(&digest->inconclusive, name);
	digest->selected_check_ran |= !skipped && (!only || glob_match_any(only, name));
	digest->pending.records_seen = 0;
	digest->pending.error[0] = '\0';
	digest->running[0] = '\0';
}

static void add_record(struct digest *digest, const char *line)
{
	struct failure *pending = &digest->pending;

	if (starts_with(line, "# meta ")) {
		KEEP(digest->meta, line);
	} else if (starts_with(line, "# board ")) {
		KEEP(digest->board, line);
	} else if (starts_with(line, "# cpu ")) {
		keep_line(&digest->cpus, line);
	} else if (starts_with(line, "# unit ")) {
		keep_line(&digest->units, line);
	} else if (starts_with(line, "# finding ")) {
		add_finding(&digest->findings, line);
	} else if (starts_with(line, "# begin ")) {
		record_value(line, "check", digest->running, sizeof(digest->running));
	} else if (starts_with(line, "# failed ")) {
		if (pending->records_seen < RECORDS_PER_FAILURE)
			KEEP(pending->records[pending->records_seen], line);
		pending->records_seen++;
	} else if (starts_with(line, "# data check=pmi_every_n ")) {
		if (!*digest->pmis && strstr(line, " period="))
			KEEP(digest->pmis, line);
	} else if (starts_with(line, "# end ")) {
		digest->ended = true;
	}
}

void digest_add(struct digest *digest, const char *line, const char *only)
{
	uint64_t planned;

	if (starts_with(line, "# "))
		add_record(digest, line);
	else if (starts_with(line, "ok "))
		add_result(digest, true, next_field(line), only);
	else if (starts_with(line, "not ok "))
		add_result(digest, false, first_field(line), only);
	else if (starts_with(line, "Bail out! "))
		KEEP(digest->bail_out, first_field(line));
	else if (starts_with(line, "1..") && parse_number(line + strlen("1.."), &planned))
		digest->planned = (unsigned)planned;
}
