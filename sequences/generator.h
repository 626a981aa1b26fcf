/* Generates random sequences, which keep to what the manuals allow and harm no machine. */
#pragma once

#include "sequences/target.h"

/*
 * The same seed and number give the same sequence on the same kind of machine. If `disturbance` is
 * STEP_PAUSE or STEP_MIGRATE, the sequence has that step once. STEP_KINDS asks for neither.
 */
void generate(const struct target targets[STEP_CPUS], uint64_t seed, uint64_t number,
	      enum step_kind disturbance, struct sequence *sequence);
