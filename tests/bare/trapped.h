/* Loops around one instruction that a hypervisor carries out itself. All have the same shape. */
#pragma once

#include "arch/x86/fault.h"
#include "pmu/workloads.h"

/* A plain loop of this many branches runs before each loop, and another after it. */
#define PLAIN_LAPS	     256
#define TRAPPED_INSTRUCTIONS 6

#ifndef __ASSEMBLER__

enum trapped_kind {
	TRAPPED_CPUID,
	TRAPPED_RDMSR,
	TRAPPED_WRMSR,
	TRAPPED_RDPMC,
	/* These need FORCE_EMULATION. */
	TRAPPED_FORCED_NOP,
	TRAPPED_FORCED_JUMP,
	TRAPPED_KINDS,
};

/* The RDPMC workload takes the index, and returns the low half of its last reading. */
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
