/* Running the user's snippet, which may fault, hang or escape, and saying so when it does. */
#pragma once

#include "harness/check.h"
#include "measure/request.h"
#include "measure/snippet.h"
#include "pmu/events.h"

/* Once the snippet has gone wrong, the check has its verdict and the functions below do nothing. */
struct snippet_run {
	struct check *check;
	workload_function loop;
	bool failed;
	uint64_t passes;	 /* the passes of one counted run */
	uint64_t ticks_per_pass; /* by the TSC, at least 1 */
	/* The event that is being measured, which the caller has selected. */
	const char *event;
	unsigned counter;
	uint64_t counters;
};

/* Makes passes with no counter started or stopped, and returns how many TSC ticks that took. */
uint64_t snippet_time(struct snippet_run *run, uint64_t passes, uint64_t timeout_us);

/* Returns the count over that many passes, with the way into and out of the loop. */
uint64_t snippet_count(struct snippet_run *run, uint64_t passes);

/* Ends the check with an error, such as a request that this CPU cannot serve. */
void measure_refuse(struct check *check, const char *reason, ...) PRINTF_LIKE(2, 3);

/*
 * snippet_place() writes `offset=` and `code=`, with which the host tool shows the instruction
 * there.
 */
#define PLACE_SIZE 64
const char *snippet_place(char text[PLACE_SIZE], uint64_t offset);
