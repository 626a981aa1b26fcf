#include "harness/answer/wording.h"

#include "lib/format.h"

size_t first_sentence(const char *text)
{
	const char *stop = strstr(text, ". ");

	return stop ? (size_t)(stop - text) + 1 : strlen(text);
}

static void say_counter(struct sentence *text, const char *label)
{
	if (starts_with(label, "fixed"))
		say(text, "fixed counter %s", label + strlen("fixed"));
	else if (*label)
		say(text, "counter %s",
		    label + (starts_with(label, "general") ? strlen("general") : 0));
	else
		say(text, "a counter");
}

static void say_name(struct sentence *text, const char *name, const char *pairs)
{
	const struct hypervisor *product = signs_product();
	char value[FIELD_SIZE];

	read_field(pairs, name, value);
	if (strcmp(name, "hypervisor") == 0)
		say(text, "%s", is_unknown(product) ? "the hypervisor" : product->name);
	else if (strcmp(name, "turn_on") == 0)
		say(text, "%.*s", (int)first_sentence(product->turn_on), product->turn_on);
	else if (strcmp(name, "counter") == 0)
		say_counter(text, value);
	else
		say(text, "%s", value);
}

void say_filled(struct sentence *text, const char *pattern, const char *pairs)
{
	for (const char *open; (open = strchr(pattern, '{')); pattern = strchr(open, '}') + 1) {
		char name[FIELD_SIZE];

		format(name, sizeof(name), "%.*s", (int)(strchr(open, '}') - open - 1), open + 1);
		say(text, "%.*s", (int)(open - pattern), pattern);
		say_name(text, name, pairs);
	}
	say(text, "%s", pattern);
}

static bool is_low(const char *failure)
{
	char expected[FIELD_SIZE], observed[FIELD_SIZE];
	int64_t least, value;

	read_field(failure, "expected", expected);
	read_field(failure, "observed", observed);
	return read_integer(expected + (starts_with(expected, ">=") ? strlen(">=") : 0), &least) &&
	       read_integer(observed, &value) && value < least;
}

static const char *symptom_of(const struct result *result)
{
	const char *failure = result->failures[0].pairs;
	char what[FIELD_SIZE];

	if (!result->failures_seen)
		return "a check failed";
	read_field(failure, "what", what);
	for (const struct symptom *row = symptoms; row->check; row++)
		if (strcmp(row->what, what) == 0 &&
		    (!*row->check || strcmp(row->check, result->check) == 0))
			return is_low(failure) ? row->low : row->high;
	return "an expectation was not met: {what}";
}

void say_symptom(struct sentence *text, const struct result *result)
{
	say_filled(text, symptom_of(result), result->failures[0].pairs);
}

bool fail_alike(const struct result *one, const struct result *other)
{
	return one->verdict == VERDICT_FAIL && other->verdict == VERDICT_FAIL &&
	       strcmp(symptom_of(one), symptom_of(other)) == 0;
}

/* The build makes sure that every finding which a check can name is there. */
static const struct known_finding *known(const char *id)
{
	const struct known_finding *row = known_findings;

	while (strcmp(row->id, id) != 0)
		row++;
	return row;
}

bool is_borne_out(const char *id)
{
	return signs_hold(known(id)->evidence);
}

bool is_deviation(const char *id)
{
	return known(id)->deviation && signs_hold(known(id)->deviation);
}

bool is_cause(const char *id)
{
	return is_borne_out(id) && !(known(id)->harmless && signs_hold(known(id)->harmless));
}

static const char *worded(const char *id, bool is_title)
{
	for (const struct wording *row = wordings;; row++) {
		const char *text = is_title ? row->title : row->remedy;

		if (text && strcmp(row->id, id) == 0 && signs_hold(row->when))
			return text;
	}
}

const char *finding_title(const char *id)
{
	return worded(id, true);
}

bool say_remedy(struct sentence *text, const char *id)
{
	say_filled(text, worded(id, false), "");
	return strstr(worded(id, false), "{turn_on}");
}

const struct tool_rule *tool_answer(unsigned tool)
{
	const struct tool_rule *rule = tool_rules;

	while (!(rule->tools & BIT(tool)) || !signs_hold(rule->when))
		rule++;
	return rule;
}
