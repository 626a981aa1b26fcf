/* The checks `replay` and `explore`. They are no part of the suite, and run only when asked for. */
#pragma once

#include "sequences/bare/runner.h"

struct steps_request {
	struct sequence steps; /* This is empty unless steps.replay is set. */
	uint64_t count;	       /* This is 0 unless steps.explore is set. */
	uint64_t seed, slack, is_strict;
	enum step_kind disturbance;
};

/* Returns the check that the steps.* options ask for, or NULL. Bails out if an option is bad. */
const struct declaration *steps_if_asked(void);
const struct steps_request *steps_request(void);

void replay(struct check *check, struct examiner *examiner);
void explore(struct check *check, struct examiner *examiner);

/* `label` goes before the other keys of the record, and is empty or ends with a space. */
void report_finding(struct check *check, const char *label, const struct disagreement *found);
void report_failure(struct check *check, const char *label, const struct disagreement *found);
/* These format for the log what a step read, and what it was required to read. */
#define DEMAND_TEXT_MAX 48
const char *reading_text(const struct ruling *ruling, char text[DEMAND_TEXT_MAX]);
const char *demand_text(const struct ruling *ruling, char text[DEMAND_TEXT_MAX]);
