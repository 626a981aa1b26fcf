#pragma once

#include "harness/check.h"
#include "pmu/pmu.h"

/* Records what trying a unit showed, and expects that it works. */
void expect_unit_works(struct check *check, enum unit_kind kind);

/* The same, but skips, with the unit's reason, where the machine does not have it. */
void expect_unit_works_if_present(struct check *check, enum unit_kind kind);
