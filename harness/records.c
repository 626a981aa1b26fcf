#include "harness/records.h"

#include "lib/format.h"
#include "lib/string.h"

#define FNV_OFFSET 0xcbf29ce484222325
#define FNV_PRIME  0x100000001b3

void records_clear(struct records *records)
{
	records->count = 0;
	records->first_unprinted = 0;
	records->overflowed = false;
}

const char *pair_end(const char *pair)
{
	bool in_quotes = false;

	for (; *pair && (in_quotes || *pair != ' '); pair++) {
		if (*pair == '"')
			in_quotes = !in_quotes;
		else if (*pair == '\\' && pair[1])
			pair++;
	}
	return pair;
}

/* Returns 0 for what is not a decimal number, so that such a value never gets a range. */
static int64_t figure_from(const char *value, const char *end)
{
	bool negative = *value == '-';
	uint64_t magnitude = 0;

	for (value += negative; value < end; value++) {
		if (*value < '0' || *value > '9')
			return 0;
		magnitude = magnitude * 10 + (uint64_t)(*value - '0');
	}
	return (int64_t)(negative ? -magnitude : magnitude);
}

void records_add(struct records *records, const char *head, const char *pairs)
{
	if (records->count == MAX_RECORDS) {
		records->overflowed = true;
		return;
	}
	struct record *record = &records->items[records->count++];

	records->overflowed |=
		format(record->text, RECORD_SIZE, "%s %s", head, pairs) == RECORD_SIZE - 1;
	record->head_length = strnlen(head, RECORD_SIZE - 1);
	record->subject_end = record->head_length;
	record->fingerprint = FNV_OFFSET;
	record->figure_count = 0;
	record->printed = false;
	record->topic = TOPIC_NONE;

	for (const char *pair = record->text; *pair;) {
		const char *end = pair_end(pair);
		const char *exact_end = end;
		const char *equals = *pair == NOISY_MARK ? strchr(pair, '=') : NULL;

		if (equals && equals < end && record->figure_count < MAX_NOISY_FIGURES) {
			record->figures[record->figure_count++] = figure_from(equals + 1, end);
			exact_end = equals;
		}
		for (; pair < exact_end; pair++)
			record->fingerprint = (record->fingerprint ^ (uint8_t)*pair) * FNV_PRIME;
		pair = *end ? end + 1 : end;
	}
}

void records_set_topic(struct records *records, enum topic topic, union topic_data about)
{
	if (records->overflowed)
		return;
	records->items[records->count - 1].topic = topic;
	records->items[records->count - 1].about = about;
}

const char *quoted(char *buffer, size_t size, const char *text)
{
	const size_t room_to_finish = sizeof("\\\"\"");
	size_t used = 0;

	buffer[used++] = '"';
	for (; *text && used + room_to_finish <= size; text++) {
		if (*text == '"' || *text == '\\')
			buffer[used++] = '\\';
		buffer[used++] = (char)(is_printable(*text) ? *text : '?');
	}
	buffer[used++] = '"';
	buffer[used] = '\0';
	return buffer;
}
