/* Judging a sampling run by its ledger. */
#pragma once

#include "harness/check.h"
#include "harness/retry_policy.h"
#include "pmu/driver.h"

/*
 * Samples, with the retries that documented traits call for, records the ledger, and expects that
 * it balances with no PMI lost, duplicate or spurious. `labels` start its records. For
 * instructions, a ledger with gaps is inconclusive, unless `sampling` allows them.
 */
struct ledger expect_clean_ledger(struct check *check, const char *labels,
				  struct sampling sampling);

/* Expects that at least `least` PMIs came, unless the ledger has gaps. */
void expect_pmis(struct check *check, struct ledger ledger, uint64_t least);

/* Calls both functions above, and labels the records with the counter and the event. */
void expect_pmis_from(struct check *check, struct sampling sampling, uint64_t least);

/*
 * These parts of expect_clean_ledger() serve a caller with its own workload. An attempt fills
 * `run`, and returns how good the run was.
 */
typedef enum run_quality (*sampling_attempt)(void *context, bool with_witness, struct sampled *run);
struct sampled sample_with_retries(sampling_attempt attempt, void *context, unsigned *retries);
void expect_right_interrupts(struct check *check, const struct ledger *ledger);
