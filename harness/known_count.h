/* Counting workloads of known length, for the checks that need the same few steps. */
#pragma once

#include "harness/check.h"
#include "pmu/counting.h"

/* A run takes a few microseconds, so that most runs meet no host's interrupt and no SMI. */
#define LOOP_ITERATIONS 1000
#define CALL_ITERATIONS 8

/*
 * Sets up counting an event over a workload in ring 3, on the first counter that offers it. No
 * result is retried.
 */
struct counting counting_of(enum event event, const struct workload *workload, uint64_t iterations);

/* The instructions or branches that the work has by construction. */
int64_t known_events(const struct counting *counting);

/* Counts, and returns the events beyond known_events(), which is negative if some are missing. */
int64_t count_excess(struct counting counting);

/* Divides an excess among several exits, with rounding, so that the odd interrupt does not show. */
static inline int64_t divide_rounded(int64_t excess, int64_t exits)
{
	return (excess + (excess < 0 ? -exits : exits) / 2) / exits;
}

/* Counts, with retries, records the figures, and expects exactly the known number. */
bool expect_known_count(struct check *check, struct counting counting);

/*
 * Expects the known count of the loop on every counter that offers the event, and of the calls on
 * the first such counter.
 */
void expect_known_count_everywhere(struct check *check, enum event event);

/*
 * iret_excess() returns what this many IRETs add to the count of instructions, as they do on Atom
 * cores. It returns 0 if they add nothing, or if a plain loop does not count exactly either.
 */
#define IRETS 12
int64_t iret_excess(void);
