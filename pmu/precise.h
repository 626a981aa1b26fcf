/*
 * Samples that hardware fills in itself, as IBS, PEBS and LBR do. The work is work_mixed() unless
 * IBS is given another. LBR's is work_branches().
 */
#pragma once

#include "pmu/lbr.h"
#include "pmu/workloads.h"

/* Each `has_` says whether the hardware gave the fields after it. */
struct precise_sample {
	bool has_address;
	uint64_t address; /* The address of the instruction, or of the fetch. */
	bool has_kind;
	bool load, store, branch, taken;
	bool has_data_address;
	uint64_t data_address;
	bool has_physical;
	uint64_t physical; /* The physical address of the data, or of the fetch. */
	unsigned width;	   /* The width of the data in bytes, or 0. */
	unsigned page_kib; /* The page size of the fetch, or 0. */
	bool has_miss;
	bool missed;	      /* The access missed the first-level cache. */
	unsigned miss_cycles; /* The latency of a load's miss. */
	bool has_source;
	bool from_dram;
	bool has_target;
	uint64_t target;
	bool has_arguments;
	uint64_t laps_left, buffer; /* The work's two arguments, as its registers held them. */
	const struct branch_stack *branches;
};

struct precise_sampling {
	uint64_t period;
	bool by_ops;	 /* The period is in ops, not cycles. */
	bool randomised; /* The hardware varies the period's low bits. */
	/* The driver varies the period by under 128, to keep it out of step with the loop. */
	bool varied;
	bool only_l3_misses;
	/* For IBS: other work, or NULL. It too gets the CPU's mixed_buffer. */
	workload_function work;
	/* For PEBS: the work takes this many periods and a half, at most PEBS_PERIODS. */
	unsigned periods;
	uint64_t branch_kinds; /* for LBR */
	unsigned wanted;
	/*
	 * With 0 iterations, the work goes on until `wanted` samples have come, or none comes for
	 * 32 periods.
	 */
	uint64_t iterations;
	/*
	 * If not NULL, this gets each sample, perhaps inside a handler, and returns whether it has
	 * enough.
	 */
	bool (*take)(const struct precise_sample *sample, void *context);
	void *context;
};

struct precise_run {
	unsigned samples;
	unsigned wanted; /* This is fewer than was asked for, if `take` had enough. */
	/* The fields below are filled in only with the trait sees_interrupts. */
	unsigned nmis;
	unsigned empty;	  /* NMIs that found no source */
	unsigned unknown; /* empty NMIs that nothing excuses */
	bool stalled;	  /* A sample was ready, but no NMI came for it. */
};
