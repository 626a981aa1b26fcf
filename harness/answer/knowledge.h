/*
 * The host tool's knowledge, for the programs that have no Python. tools/generators/knowledge.py
 * writes these tables from the TOML files, which explain them. Each ends with a row of zeros.
 */
#pragma once

#include "lib/types.h"

#define MAX_SIGNS 512

/* Signs are numbered from 1. A list ends with 0, and a negated sign must not be seen. */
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

/* A row gives the signs that a finding needs, and any that make it a deviation, or harmless. */
extern const struct known_finding {
	const char *id;
	sign_list evidence, deviation, harmless;
} known_findings[];

/*
 * A finding's title, and likewise its remedy, comes from the first row that has one and whose signs
 * hold.
 */
extern const struct wording {
	const char *id;
	sign_list when;
	const char *title, *remedy;
} wordings[];

/* A row with an empty `check` is for any check. Those come last. */
extern const struct symptom {
	const char *check, *what, *low, *high;
} symptoms[];

/* A row gives the headline for one state of the unit `core`, other than `working`. */
extern const struct core_state {
	const char *state, *verdict;
} core_states[];

/* The first row whose signs hold says what to tell of a failure that no finding explains. */
extern const struct unexplained {
	sign_list when;
	const char *text;
} unexplained[];
/* This replaces the text from unexplained[] if a later failure has a finding. */
extern const char *const clue_to_unexplained;

extern const char *const tool_titles[];

/* `tools` has a bit for each of tool_titles[]. The last rule fits every tool and every log. */
extern const struct tool_rule {
	uint64_t tools;
	sign_list when;
	const char *works, *reason;
} tool_rules[];
