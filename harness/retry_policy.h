/* When a bad ledger is tried again, and which run then counts. No hardware is touched here. */
#pragma once

#include "lib/types.h"

#define MAX_LEDGER_RUNS 4

enum run_quality {
	RUN_CLEAN,
	RUN_LOSSY, /* PMIs or events went missing */
	RUN_BAD,   /* The ledger is wrong in any other way. */
};

enum next_step {
	NEXT_RUN,
	NEXT_RUN_WITHOUT_WITNESS,
	NEXT_ACCEPT_LAST,
	NEXT_REPORT_FIRST,
};

/*
 * Says what to do after `count` runs (at least 1), each made as this function asked.
 * `witness_may_disturb` is for machines that cannot always run a second counter beside the sampler.
 */
enum next_step after_runs(const enum run_quality *runs, unsigned count, bool witness_may_disturb);
