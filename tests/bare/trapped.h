/* Loops around one instruction that a hypervisor carries out itself. All have the same shape. */
#pragma once

#include "arch/x86/fault.h"
#include "pmu/workloads.h"

/* Each loop has a plain one of this many branches before it, and another behind it. */
#define PLAIN_LAPS	     256
#define TRAPPED_INSTRUCTIONS 6

#ifndef __ASSEMBLER__

enum trapped_kind {
	TRAPPED_CPUID,
	TRAPPED_RDMSR,
	TRAPPED_WRMSR,
	TRAPPED_RDPMC,
	/* These need the prefix. */
	TRAPPED_FORCED_NOP,
	TRAPPED_FORCED_JUMP,
	TRAPPED_KINDS,
};

/* The work of RDPMC takes its index, and returns the low half of what it read last. */
extern const struct workload trapped_workloads[TRAPPED_KINDS];

/*
 * Whether an exit may add an unknown number of events, as on an Atom host. The guest's model need
 * not be the host's, so this also measures IRET, which those cores over-count too.
 */
bool exits_overcount(void);

/* The kinds that can run here, in ring 0. */
uint64_t trapped_kinds(void);
/* The second argument of that kind's work. */
uint64_t trapped_argument(enum trapped_kind kind);

#endif
