/* Which checks run, and in what order. */
#pragma once

#include "harness/declaration.h"

#define MAX_CHECKS 256

struct plan {
	unsigned count;
	const struct declaration *checks[MAX_CHECKS];
};

/* Makes that check run whatever `only` says. Call this before plan_checks(). */
void plan_insist_on(const char *name);

/* Bails out if a pattern in `only` matches no check. For `question`, see run_checks(). */
const struct plan *plan_checks(const struct declaration *question);

/* Returns false for a check that was not asked for, even if it is one that always runs. */
bool plan_asks_for(const struct declaration *check);
