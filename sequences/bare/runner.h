/* Runs sequences on the boot CPU and one other. */
#pragma once

#include "harness/check.h"
#include "sequences/examiner.h"

/* As a slack, this asks for the default of the CPU's vendor. */
#define STATED_SLACK UINT64_MAX

/*
 * A check calls this on every CPU. It calls `work` on the boot CPU, with an examiner that runs
 * sequences on this machine. It skips the check if there is no core PMU to drive.
 */
void with_examiner(struct check *check, uint64_t slack,
		   void (*work)(struct check *check, struct examiner *examiner));
