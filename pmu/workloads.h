/* Assembly loops whose instructions and branches are known by construction. */
#pragma once

#define LOOP_INSTRUCTIONS 10

/* The lines of its buffer that work_mixed() reads and writes. */
#define MIXED_LOAD_OFFSET  0
#define MIXED_STORE_OFFSET 64
#define MIXED_BUFFER_SIZE  128
#define MIXED_INSTRUCTIONS 13
#define MIXED_BRANCHES	   5
#define CACHE_LINE_SIZE	   64

/* work_cpuid_row() runs this many plain instructions, and then this many CPUIDs. */
#define BEFORE_CPUID_ROW 256
#define CPUID_ROW	 32

/* KVM's prefix for tests, which has it emulate the next instruction: UD2 and "kvm". */
#define FORCE_EMULATION	     .byte 0x0f, 0x0b, 0x6b, 0x76, 0x6d
#define FORCED_PER_ITERATION 2

#ifndef __ASSEMBLER__

#include "lib/types.h"

/* Each workload takes its number of iterations first, which must be at least 1. */
typedef uint64_t (*workload_function)(uint64_t iterations, uint64_t argument);

struct workload {
	const char *name;
	workload_function run;
	unsigned instructions, branches, conditionals; /* of one iteration */
};

/*
 * This loop touches no memory. It adds `extra` instructions, fewer than LOOP_INSTRUCTIONS, at the
 * end.
 */
uint64_t work_loop(uint64_t iterations, uint64_t extra);
/*
 * An iteration of workload_cpuid has two CPUIDs, which every hypervisor emulates, each followed by
 * a conditional branch.
 */
#define CPUIDS_PER_ITERATION 2
extern const struct workload workload_loop, workload_calls, workload_cpuid, workload_locked;
/* These are one loop, with FORCE_EMULATION on its branches or on its other instructions. */
extern const struct workload workload_forced_branches, workload_forced_others;
/* Each iteration has one IRETQ to the next instruction. */
extern const struct workload workload_iret;

/* Runs exactly `instructions` (at least LOOP_INSTRUCTIONS) plus a fixed number, in ring 0 or 3. */
uint64_t work_exactly(uint64_t instructions, uint64_t unused);

/* This loop has each kind of op that IBS describes, at the labels below. `buffer` is an address. */
uint64_t work_mixed(uint64_t iterations, uint64_t buffer);
extern const char mixed_start[], mixed_load[], mixed_store[], mixed_arithmetic[];
extern const char mixed_taken[], mixed_taken_target[], mixed_not_taken[], mixed_end[];

/* Flushes and reads `lines` cache lines, so that each comes from DRAM. */
uint64_t work_memory(uint64_t lines, uint64_t buffer);
/* Flushes and reads one line over and over, so that no prefetcher can be ahead. */
uint64_t work_missing(uint64_t iterations, uint64_t address);
/* Flushes a line and loads 8 bytes of it, then loads 4 cached bytes, and uses no other memory. */
uint64_t work_two_loads(uint64_t iterations, uint64_t address);
extern const char flushed_load[], cached_load[], after_two_loads[], two_loads_end[];

/* Runs short RTM transactions. Each one that commits adds 1 to the word at `commits`. */
uint64_t work_transactions(uint64_t iterations, uint64_t commits);

/* Each iteration has a branch that goes either way at random. */
uint64_t work_unpredictable(uint64_t iterations, uint64_t seed);

/* Runs plain instructions, and then nothing but CPUIDs. It runs once, whatever its arguments. */
uint64_t work_cpuid_row(uint64_t unused, uint64_t also_unused);

#endif
