/* What a check needs of the CPU that runs it. Where something is missing, the check skips. */
#pragma once

#include "lib/types.h"

enum need {
	NEEDS_NOTHING = 0,
	NEEDS_COUNTERS = BIT(0),
	NEEDS_PMI = BIT(1),
	NEEDS_INSTRUCTIONS = BIT(2),
	NEEDS_BRANCHES = BIT(3),
	NEEDS_CYCLES = BIT(4),
	NEEDS_NO_DROPS = BIT(5), /* it looks for a small effect, which lost events would fake */
	NEEDS_GLOBAL_REGISTERS = BIT(6),
	NEEDS_INTEL_INTERFACE = BIT(7),
	NEEDS_AMD = BIT(8),
	NEEDS_FIXED = BIT(9),
	NEEDS_IBS_OP = BIT(10),
	NEEDS_IBS_FETCH = BIT(11),
	NEEDS_TWO_CPUS = BIT(12),

	NEEDS_SAMPLING = NEEDS_PMI | NEEDS_INSTRUCTIONS,

	/* For the runner. */
	RUNS_ONCE = BIT(16),   /* on the boot CPU, for a unit that CPUs share */
	RUNS_ALWAYS = BIT(17), /* whatever `only` says */
};

struct check;

/* Skips the check, with the reason, and returns false if this CPU lacks any of them. */
bool needs_met(struct check *check, unsigned needs);
