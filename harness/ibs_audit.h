/* Judging a run of IBS. */
#pragma once

#include "harness/unit_check.h"
#include "pmu/ibs_registers.h"

/* This is long enough that a period never ends inside the handler that re-armed the unit. */
#define IBS_PERIOD 0x1000

/* Where the CPU can, checks count ops and not cycles, since that tags every instruction alike. */
static inline bool ibs_counts_ops(void)
{
	return this_pmu()->caps.ibs & IBS_CAP_OP_COUNT;
}

/* The value of the label `unit`. */
static inline const char *ibs_label(enum unit_kind unit)
{
	return unit == UNIT_IBS_OP ? "op" : "fetch";
}

/*
 * Samples, and records the run. Expects that the wanted samples came, that each had its NMI, and
 * that each NMI had its source. The work goes on until there are enough samples, since their number
 * does not follow from its length.
 */
bool expect_ibs_samples(struct check *check, enum unit_kind unit, struct precise_sampling sampling);
