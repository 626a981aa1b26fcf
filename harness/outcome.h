/*
 * The run so far, as data: its verdict, and what a short report needs beside it. The leader fills
 * it as it prints the log. Only the host tool decides the verdict again, since it cannot trust a
 * log.
 */
#pragma once

#include "harness/check.h"
#include "harness/merge.h"
#include "harness/plan.h"
#include "pmu/pmu.h"

/* Any further notes are only counted. */
#define MAX_NOTES	  48
#define NOTES_PER_FAILURE 3

enum run_verdict {
	RUN_UNDER_WAY,
	RUN_PASSED,
	/* This is also the verdict if nothing failed, but what was asked was not shown. */
	RUN_FAILED,
	RUN_STOPPED,
};

/* One line of the log. */
struct note {
	char cpus[48];
	char pairs[RECORD_SIZE]; /* the pairs after cpus=, or for a finding after id= */
	union topic_data about;
};

struct notes {
	struct note items[MAX_NOTES];
	unsigned kept, seen;
};

struct result {
	const char *check;
	enum verdict verdict;
	char reason[REASON_SIZE];
	struct note failures[NOTES_PER_FAILURE];
	const char *findings[NOTES_PER_FAILURE];
	unsigned failures_seen, findings_seen;
};

/* An outcome starts as zeros. */
struct outcome {
	enum run_verdict verdict;
	char why[512];	     /* the reason for RUN_STOPPED */
	const char *running; /* the check that has begun, or NULL */
	unsigned planned, done;
	unsigned tally[VERDICTS];
	struct result results[MAX_CHECKS];
	struct notes cpus, units;
	struct notes findings; /* the first line for each id */
	char headline[HEADLINE_SIZE];
	bool measured;		      /* Some check that was asked for did not skip. */
	const struct result *unshown; /* an essential check that skipped, or NULL */
};

struct outcome *run_outcome(void);

void outcome_add_line(struct outcome *outcome, const struct merged *line);
/*
 * `worst` is the check of the CPU with the worst verdict. `asked` is false if the check ran in
 * spite of `only`.
 */
void outcome_add_result(struct outcome *outcome, const struct check *worst, bool asked);
/* Each of these decides the verdict. */
void outcome_end(struct outcome *outcome);
void outcome_stop(struct outcome *outcome, const char *why);
