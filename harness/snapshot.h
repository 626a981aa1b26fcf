/* The core PMU's registers at one moment, and what became of them. No hardware is touched here. */
#pragma once

#include "harness/check.h"
#include "pmu/counters.h"

struct snapshot {
	uint64_t counts[MAX_COUNTERS];
	/* For a fixed counter, this is its field of the fixed control. */
	uint64_t selects[MAX_COUNTERS];
	uint64_t global_control, status;
};

/* What happened between two snapshots. The first three fields are sets of counters. */
struct interval {
	uint64_t stopped;
	uint64_t counting; /* These counted `instructions`, and were never written. */
	uint64_t sampling; /* The ledger judges this counter's count. */
	uint64_t instructions;
};

/* The counters whose count or select is not what the interval should have made it. */
uint64_t counters_upset(const struct snapshot *before, const struct snapshot *after,
			const struct interval *interval);

/*
 * Expects that no counter is upset, and that the global control and the stopped counters' status
 * bits are unchanged.
 */
void expect_held(struct check *check, const struct snapshot *before, const struct snapshot *after,
		 const struct interval *interval);

/* Those of `counters` that have a count, a select or a status bit. */
uint64_t counters_not_clear(const struct snapshot *snapshot, uint64_t counters);
void expect_clear(struct check *check, const struct snapshot *snapshot, uint64_t counters);
