/* Judging a unit by what its probe showed. */
#pragma once

#include "harness/check.h"
#include "pmu/pmu.h"

/* Records the unit's state and any finding of its probe, and expects that the unit works. */
void expect_unit_works(struct check *check, enum unit_kind kind);

/*
 * Like expect_unit_works(), but skips with the unit's reason if the machine does not have the unit.
 * Use this one for shared units too.
 */
void expect_unit_works_if_present(struct check *check, enum unit_kind kind);

static inline bool unit_works(enum unit_kind kind)
{
	return this_pmu()->units[kind].state == UNIT_WORKING;
}
