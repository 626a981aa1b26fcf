/* Counting with an event select of the check's own making, where no exact count is known. */
#pragma once

#include "harness/check.h"
#include "pmu/driver.h"

struct raw_count {
	unsigned counter;
	uint64_t select; /* RING3 is added to this. */
	workload_function work;
	uint64_t iterations, argument;
	/* The work is repeated, up to a limit, until a run counts within these bounds. */
	int64_t least, most;
};

/*
 * A hypervisor may refuse a select with #GP, as Xen does for what is not on its list. count_raw()
 * then records the refusal and returns this, and the caller must record no figure of its own.
 */
#define COUNT_REFUSED (-1)

int64_t count_raw(struct check *check, struct raw_count count);

/* Records the count and expects it within its bounds. A refused select is only recorded. */
bool expect_raw_count(struct check *check, const char *what, struct raw_count count);
