#include "measure/request.h"

#include "harness/options.h"
#include "lib/format.h"
#include "lib/number.h"
#include "lib/string.h"
#include "measure/snippet.h"
#include "pmu/events.h"
#include "pmu/ledger.h"
#include "pmu/registers.h"

#define FAMILY		"measure."
#define MOST_LIMIT_MS	10000
#define MOST_SCRATCH	(512 * MIB)
#define MOST_DATA	(8 * KIB)
#define EVTSEL_RINGS	(EVTSEL_USR | EVTSEL_OS)
#define EVTSEL_CONTROLS (EVTSEL_RINGS | EVTSEL_INT | EVTSEL_EN)

static struct measure_request request;

/* Copies the next item of a list with commas. False at its end, or if the item does not fit. */
static bool next_item(const char **list, char *item, size_t size)
{
	const char *comma = *list ? strchr(*list, ',') : NULL;
	size_t length = comma ? (size_t)(comma - *list) : *list ? strlen(*list) : 0;

	if (!length || length >= size)
		return false;
	format(item, size, "%.*s", (int)length, *list);
	*list = comma ? comma + 1 : NULL;
	return true;
}

/* Ends the text at `mark`, and returns what followed it; NULL if there is no mark. */
static const char *split_at(char *text, char mark)
{
	char *found = strchr(text, mark);

	if (found)
		*found++ = '\0';
	return found;
}

static bool parse_counter(const char *text, uint64_t *counters)
{
	bool fixed = starts_with(text, "fixed");
	uint64_t number;

	if ((!fixed && !starts_with(text, "general")) ||
	    !parse_number(text + strlen(fixed ? "fixed" : "general"), &number) ||
	    number >= (fixed ? MAX_FIXED : FIRST_FIXED))
		return false;
	*counters = BIT(fixed ? FIRST_FIXED + number : number);
	return true;
}

/* An event is NAME or rHEX, then optionally :u, :k or :uk, then optionally @generalN or @fixedN. */
static bool parse_event(struct wanted_event *event)
{
	char name[sizeof(event->label)];
	char hex[sizeof(name) + 2];

	for (size_t i = 0; i < sizeof(name); i++)
		name[i] = to_lower(event->label[i]);

	const char *counter = split_at(name, '@');

	for (const char *ring = split_at(name, ':'); ring && *ring; ring++) {
		if (*ring != 'u' && *ring != 'k')
			return false;
		event->rings |= *ring == 'u' ? EVTSEL_USR : EVTSEL_OS;
	}
	format(hex, sizeof(hex), "0x%s", name + 1);
	if (is_generic_event(name))
		format(event->generic, sizeof(event->generic), "%s", name);
	else if (name[0] != 'r' || !parse_number(hex, &event->code))
		return false;
	if (!event->rings)
		event->rings = event->code & EVTSEL_RINGS;
	event->code &= ~EVTSEL_CONTROLS;
	return !counter || parse_counter(counter, &event->counters);
}

static bool parse_events(const char *list)
{
	while (list && request.event_count < MAX_MEASURED_EVENTS) {
		struct wanted_event *event = &request.events[request.event_count++];

		if (!next_item(&list, event->label, sizeof(event->label)) || !parse_event(event))
			return false;
	}
	return !list;
}

static bool parse_names(const char *list)
{
	for (unsigned i = 0; i < request.event_count; i++)
		if (!next_item(&list, request.events[i].label, sizeof(request.events[i].label)))
			return false;
	return !list;
}

static bool parse_hex(const char *text, uint8_t *storage, size_t room, struct bytes *bytes)
{
	size_t size = 0;

	for (; size < room && digit_value(text[0]) < 16 && digit_value(text[1]) < 16; text += 2)
		storage[size++] = (uint8_t)(digit_value(text[0]) << 4 | digit_value(text[1]));
	*bytes = (struct bytes){storage, size};
	return !*text;
}

static bool parse_code(const char *text)
{
	static uint8_t code[SNIPPET_CODE_SIZE];

	return parse_hex(text, code, sizeof(code), &request.code);
}

static bool parse_data(const char *text)
{
	static uint8_t data[MOST_DATA];

	return parse_hex(text, data, sizeof(data), &request.data);
}

static bool parse_ring(const char *text)
{
	request.ring = *text == '0' ? EVTSEL_OS : EVTSEL_USR;
	return strcmp(text, "0") == 0 || strcmp(text, "3") == 0;
}

static bool parse_sampling_period(const char *text)
{
	return parse_number_within(text, MIN_RELOAD_DISTANCE, MAX_PERIOD, &request.period) &&
	       request.event_count <= MAX_SAMPLED_EVENTS;
}

static bool parse_periods(const char *text)
{
	return parse_number_within(text, 1, MAX_SAMPLED_PERIODS, &request.periods);
}

static bool parse_repeats(const char *text)
{
	return parse_number_within(text, 1, MAX_REPEATS, &request.repeats);
}

static bool parse_limit(const char *text)
{
	return parse_number_within(text, 1, MOST_LIMIT_MS, &request.limit_ms);
}

static bool parse_scratch(const char *text)
{
	return parse_number_within(text, 1, MOST_SCRATCH, &request.scratch_bytes);
}

static bool keep_source(const char *text)
{
	request.source = text;
	return true;
}

static bool keep_table(const char *text)
{
	request.table = text;
	return true;
}

/* The options are parsed in this order. */
static const struct {
	const char *key;
	bool (*parse)(const char *text);
	const char *expects;
} keys[] = {
	{FAMILY "events", parse_events, "up to 64 events such as instructions:u,r01c4"},
	{FAMILY "names", parse_names, "one name for each of measure.events"},
	{FAMILY "code", parse_code, "up to 16 KiB, as pairs of hex digits"},
	{FAMILY "data", parse_data, "up to 8 KiB, as pairs of hex digits"},
	{FAMILY "ring", parse_ring, "0 or 3"},
	{FAMILY "period", parse_sampling_period, "128 to 2000000000, and at most 8 events"},
	{FAMILY "periods", parse_periods, "1 to 50000"},
	{FAMILY "repeats", parse_repeats, "1 to 1000"},
	{FAMILY "limit", parse_limit, "1 to 10000 milliseconds"},
	{FAMILY "scratch", parse_scratch, "1 to 536870912 bytes"},
	{FAMILY "source", keep_source, ""},
	{FAMILY "table", keep_table, ""},
};

static const char *stray_key(const char *key)
{
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		if (strcmp(keys[i].key, key) == 0)
			return option_text(FAMILY "events") ? NULL : "it needs measure.events";
	return starts_with(key, FAMILY) ? "unknown; `pmuprobe measure --write` makes these" : NULL;
}

const struct measure_request *measure_request_load(void)
{
	request = (struct measure_request){.ring = EVTSEL_USR,
					   .periods = 300,
					   .repeats = 9,
					   .limit_ms = 1000,
					   .scratch_bytes = MIB,
					   .source = "",
					   .table = ""};
	for (unsigned i = 0; option_key(i) && !*request.problem; i++)
		if (stray_key(option_key(i)))
			format(request.problem, sizeof(request.problem), "bad option %s: %s",
			       option_key(i), stray_key(option_key(i)));
	for (size_t i = 0; i < ARRAY_SIZE(keys) && !*request.problem; i++) {
		const char *text = option_text(keys[i].key);

		if (text && !keys[i].parse(text))
			format(request.problem, sizeof(request.problem),
			       "bad option %s=%.*s: expected %s", keys[i].key, 64, text,
			       keys[i].expects);
	}
	for (unsigned i = 0; i < request.event_count; i++)
		if (!request.events[i].rings)
			request.events[i].rings = request.ring;
	return &request;
}

const struct measure_request *measure_request(void)
{
	return &request;
}
