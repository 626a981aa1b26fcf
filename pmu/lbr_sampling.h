/* Auditing the branch records that either driver takes. */
#pragma once

#include "pmu/pmu.h"

/* The first stack finds the predictors cold, and any stack may meet an interrupt. */
#define MOST_STACKS 8

/* Audits at least `stacks` stacks, and up to MOST_STACKS until one has `entries` from the work. */
struct branch_audit lbr_audit(uint64_t kinds, unsigned stacks, unsigned entries);

/* For the probes: concludes `stuck` if the work leaves no record. */
void lbr_try(struct unit *unit);
