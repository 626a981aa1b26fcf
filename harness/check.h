/*
 * What a check may use. A check is a function that runs on every CPU at once; in the kernel, in
 * ring 0 with interrupts on. It starts with all counters stopped and need not clean up. It prints
 * nothing itself: its records are printed after it. To pass, a requirement must have tested an
 * expectation and an observation must have recorded a figure, on each CPU that did not skip.
 */
#pragma once

#include "harness/declaration.h"
#include "harness/options.h"
#include "harness/records.h"
#include "lib/histogram.h"
#include "pmu/errata.h"
#include "pmu/finding.h"

/* Verdicts go from weakest to strongest. A check gets the strongest that any CPU reaches. */
enum verdict {
	VERDICT_SKIP,
	VERDICT_PASS,
	VERDICT_INCONCLUSIVE,
	VERDICT_KNOWN,
	VERDICT_FAIL,
	VERDICT_ERROR,
};

#define VERDICTS      (VERDICT_ERROR + 1)
#define REASON_SIZE   96
#define HEADLINE_SIZE 128

struct check {
	const struct declaration *declaration;
	enum verdict verdict;
	unsigned expectations, failures;
	unsigned attempts; /* The current retry() loop has repeated this often. */
	/* The next record shows this. It is negative if retry() was not called. */
	int retries;
	char reason[REASON_SIZE];
	char headline[HEADLINE_SIZE];
	char subject[80];
	struct records records;
};

/* Sets the labels, such as "counter=%s", that start each record from here on. */
void subject(struct check *check, const char *labels, ...) PRINTF_LIKE(2, 3);

/* Records figures as key=value pairs; records.h explains ~key. */
void record(struct check *check, const char *figures, ...) PRINTF_LIKE(2, 3);
void record_histogram(struct check *check, const char *unit, const struct histogram *histogram);

/* Names a fault or trait that the host tool can explain, with the figures that show it. */
#define finding(check, id, ...) record_finding(check, FINDING(id), __VA_ARGS__)
void record_finding(struct check *check, struct finding_id id, const char *evidence, ...)
	PRINTF_LIKE(3, 4);

/* Gives the run's main figure in a few words, for the screen. Only the first call has an effect. */
void headline(struct check *check, const char *words, ...) PRINTF_LIKE(2, 3);

/* Each fails the check, with both values, and returns false if `observed` is not as expected. */
bool expect_eq(struct check *check, const char *what, int64_t observed, int64_t expected);
bool expect_bits(struct check *check, const char *what, uint64_t observed, uint64_t expected);
bool expect_range(struct check *check, const char *what, int64_t observed, int64_t least,
		  int64_t most);
bool expect_at_least(struct check *check, const char *what, int64_t observed, int64_t least);
bool expect_at_most(struct check *check, const char *what, int64_t observed, int64_t most);
bool expect_word(struct check *check, const char *what, const char *observed, const char *expected);

/* Call this on seeing a symptom. If this model has the erratum, the verdict becomes `known`. */
bool excused_by(struct check *check, enum erratum which);
/* Does likewise under KVM, for a bug that every current KVM has. Elsewhere it returns false. */
bool excused_under_kvm(struct check *check, const char *finding);

/* Skips the check because the CPU lacks something that the check needs. */
void skip(struct check *check, const char *reason, ...) PRINTF_LIKE(2, 3);
/* Skips the check on this CPU, because another CPU measures and gives the verdict. */
void stand_by(struct check *check);
/* The measurement could not be made, which says nothing either way. */
void inconclusive(struct check *check, const char *reason, ...) PRINTF_LIKE(2, 3);

/* Waits for the other CPUs. If one does not come, the check is inconclusive and this is false. */
bool meet_other_cpus(struct check *check);

static inline unsigned by_effort(unsigned quick, unsigned normal, unsigned thorough)
{
	enum effort effort = options()->effort;

	if (effort == EFFORT_QUICK)
		return quick;
	return effort == EFFORT_NORMAL ? normal : thorough;
}

/* A disturbed measurement is made at most this often before its result stands. */
#define ATTEMPTS 4

/*
 * Use this as `do { measure } while (retry(check, is_bad, ATTEMPTS));`. It returns true while the
 * measurement is bad and attempts are left. The next record ends with ~retries=, so that no retry
 * goes unseen.
 */
bool retry(struct check *check, bool is_bad, unsigned most_attempts);

/* The remaining functions are mainly for the runner. */
void check_begin(struct check *check, const struct declaration *declaration);
/*
 * Gives the verdict `error` to a check that passed with nothing measured, and to an observation
 * that tested an expectation.
 */
void check_end(struct check *check);
void check_conclude(struct check *check, enum verdict verdict, const char *reason);
