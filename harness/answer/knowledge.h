/*
 * The host tool's knowledge, for the programs that have no Python. tools/generators/knowledge.py
 * writes these tables from the TOML files, which explain them. Each ends with a row of zeros.
 */
#pragma once

#include "lib/types.h"

#define MAX_SIGNS 512

/* Signs are numbered from 1. A list of them ends with 0, and has minus those that must be unseen.
 */
typedef const int16_t *sign_list;

struct comparison {
	const char *key;
	char relation; /* One of = ! > <, which stand for = != >= <=. */
	const char *value;
};

extern const struct condition {
	int sign;
	const char *kind;
	const struct comparison *comparisons;
} conditions[];

/* The evidence that a finding needs, and that on which it is a deviation, if it can be one. */
extern const struct known_finding {
	const char *id;
	sign_list evidence, deviation;
} known_findings[];

/* For each text, the first row of a finding counts that has the text and whose signs hold. */
extern const struct wording {
	const char *id;
	sign_list when;
	const char *title, *remedy;
} wordings[];

/* A row with an empty `check` is for any check. Those come last. */
extern const struct symptom {
	const char *check, *what, *low, *high;
} symptoms[];

/* A verdict's words for each state of the unit `core` that is not `working`. */
extern const struct core_state {
	const char *state, *verdict;
} core_states[];

/* What to say of a failure that no finding explains. The first row counts whose signs hold. */
extern const struct unexplained {
	sign_list when;
	const char *text;
} unexplained[];
/* This takes the place of that text if a later failure has a finding. */
extern const char *const clue_to_unexplained;

extern const char *const tool_titles[];

/* `tools` has a bit for each of those titles. The last rule fits every tool and every log. */
extern const struct tool_rule {
	uint64_t tools;
	sign_list when;
	const char *works, *reason;
} tool_rules[];
