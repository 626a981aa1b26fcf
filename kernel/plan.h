/* Which checks run, and in what order. */
#pragma once

#include "harness/declaration.h"

#define MAX_CHECKS 256

struct plan {
	unsigned count;
	const struct declaration *checks[MAX_CHECKS];
};

/*
 * With measure.* options, `measure` takes the place of all that `only` does not name. Bails out if
 * one of them is bad, or a pattern in `only` matches no check.
 */
const struct plan *plan_checks(void);
