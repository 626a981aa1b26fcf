/*
 * Last branch records by their registers: Intel's model-specific and architectural ones (SDM
 * vol. 3B, "Last Branch Records"), and AMD's version 2 (APM vol. 2, "Last Branch Record Stack").
 */
#pragma once

#include "pmu/counters.h"

/* A CPU without a filter records all kinds, in both rings. */
struct lbr_setup {
	uint64_t kinds;
	uint64_t rings; /* A branch is recorded if it ends in one of these rings. */
	bool freezes;	/* A PMI freezes the records. */
};

void lbr_clear(void);
/* Clears the records, and then adds to them until lbr_stop(). */
void lbr_start(struct lbr_setup setup);
void lbr_stop(void);
/* Call this only while the records are stopped or frozen. */
void lbr_read(struct branch_stack *stack);

/* Starts recording, runs a few laps of work_branches() in RING0 or RING3, stops and reads. */
void lbr_record_work(struct lbr_setup setup, uint64_t ring, struct branch_stack *stack);
