/* Details are the kinds of work that only the plugin can count, such as calls, loads and misses. */
#pragma once

#include "tools/emulator/bits.h"

/* Details follow the kinds of `enum event`, which need no plugin, in the array of `struct work`. */
enum detail {
	FIRST_DETAIL = 6,
	/* Each branch is exactly one of these. */
	DETAIL_JUMPS = FIRST_DETAIL,
	DETAIL_CALLS,
	DETAIL_RETURNS,
	DETAIL_FAR_BRANCHES,
	DETAIL_TAKEN_CONDITIONALS,
	DETAIL_NOT_TAKEN,
	/* Each instruction that uses memory is one of these, and so is each round of a REP. */
	DETAIL_PURE_LOADS,
	DETAIL_PURE_STORES,
	DETAIL_LOAD_STORES,
	/* The rest are simulated. */
	DETAIL_CONDITIONAL_MISSES,
	DETAIL_INDIRECT_MISSES,
	DETAIL_FETCHES,
	DETAIL_L1_LOAD_MISSES,
	DETAIL_L1_STORE_MISSES,
	DETAIL_L1_FETCH_MISSES,
	DETAIL_LAST_LOAD_MISSES,
	DETAIL_LAST_STORE_MISSES,
	DETAIL_LAST_FETCH_MISSES,
	/* No event counts these two. They serve IBS's samples. */
	DETAIL_DATA_TLB_MISSES,
	DETAIL_CODE_TLB_MISSES,
	DETAILS_END,
};

/* A set of details has a bit for each. */
#define DETAIL(name)	  (1 << DETAIL_##name)
#define BRANCH_DETAILS	  BITS(DETAIL_NOT_TAKEN, DETAIL_JUMPS)
#define DIRECTION_DETAILS BITS(DETAIL_NOT_TAKEN, DETAIL_TAKEN_CONDITIONALS)
#define ACCESS_DETAILS	  BITS(DETAIL_LOAD_STORES, DETAIL_PURE_LOADS)
#define PREDICTOR_DETAILS BITS(DETAIL_INDIRECT_MISSES, DETAIL_CONDITIONAL_MISSES)
#define TLB_DETAILS	  BITS(DETAIL_CODE_TLB_MISSES, DETAIL_DATA_TLB_MISSES)
#define CACHE_DETAILS	  BITS(DETAIL_CODE_TLB_MISSES, DETAIL_FETCHES)
#define MEMORY_DETAILS	  (ACCESS_DETAILS | CACHE_DETAILS)
#define SIMULATED_DETAILS (PREDICTOR_DETAILS | CACHE_DETAILS)
#define ALL_DETAILS	  BITS(DETAILS_END - 1, FIRST_DETAIL)

static inline uint64_t sum_of_details(const uint64_t *counts, uint64_t details)
{
	uint64_t sum = 0;

	for (; details; details &= details - 1)
		sum += counts[__builtin_ctzll(details)];
	return sum;
}

#define MAX_ALARMS 32 /* There is at most one for each general counter. */

/* What the model asks of the plugin for one run. */
struct interest {
	uint64_t details;
	uint64_t alarm_count;
	/* The plugin ends the run soon after the counts of `details` add up to `after`. */
	struct alarm {
		uint64_t details, after;
	} alarms[MAX_ALARMS];
};
