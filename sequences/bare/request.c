/* The steps.* boot options, which docs/sequences.md describes. */
#include "harness/platform.h"
#include "lib/number.h"
#include "lib/string.h"
#include "sequences/bare/questions.h"

#define FAMILY	       "steps."
#define MOST_SEQUENCES 100000000
#define MOST_SLACK     100000000

static struct steps_request request = {.seed = 1, .slack = STATED_SLACK, .disturbance = STEP_KINDS};

const struct steps_request *steps_request(void)
{
	return &request;
}

static bool parse_disturbance(const char *value)
{
	request.disturbance = strcmp(value, "pause") == 0 ? STEP_PAUSE : STEP_MIGRATE;
	return request.disturbance == STEP_PAUSE || strcmp(value, "migrate") == 0;
}

static bool parse(const char *key, const char *value)
{
	static const struct {
		const char *key;
		uint64_t *number;
		uint64_t least, most;
	} numbers[] = {
		{"explore", &request.count, 1, MOST_SEQUENCES},
		{"seed", &request.seed, 0, UINT64_MAX},
		{"slack", &request.slack, 0, MOST_SLACK},
		{"strict", &request.is_strict, 0, 1},
	};

	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
		if (strcmp(key, numbers[i].key) == 0)
			return parse_number_within(value, numbers[i].least, numbers[i].most,
						   numbers[i].number);
	}
	if (strcmp(key, "disturb") == 0)
		return parse_disturbance(value);
	return strcmp(key, "replay") == 0 && sequence_parse(value, &request.steps);
}

static void run_steps(struct check *check)
{
	with_examiner(check, request.slack, request.count ? explore : replay);
}

/* ON_REQUEST lifts the check's time limit. */
static struct declaration declaration = {
	.run = run_steps,
	.kind = KIND_requirement,
	.needs = ON_REQUEST | ESSENTIAL,
	.group = GROUP_hazardous,
	.file = __FILE__,
};

const struct declaration *steps_if_asked(void)
{
	bool is_asked = false;

	for (unsigned i = 0; option_key(i); i++) {
		const char *key = option_key(i);

		if (!starts_with(key, FAMILY))
			continue;
		is_asked = true;
		if (!parse(key + strlen(FAMILY), option_text(key)))
			bail_out("bad option %s=%.*s; `pmuprobe replay --write` and `pmuprobe "
				 "explore --write` make these",
				 key, 64, option_text(key));
	}
	if (is_asked && (!request.count == !request.steps.count || option_text("measure.events")))
		bail_out("bad options: give one of steps.replay, steps.explore and measure.events");
	declaration.name = request.count ? "explore" : "replay";
	return is_asked ? &declaration : NULL;
}
