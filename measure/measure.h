/*
 * The check `measure` counts a user's own snippet. It is no part of the suite, so the linker does
 * not gather it.
 */
#pragma once

#include "measure/snippet_run.h"

/* The check `measure` if there are measure.* options, else NULL. Bails out if one is bad. */
const struct declaration *measure_if_asked(void);

/* Call this once, on the boot CPU. Returns false if memory runs out. */
bool measure_samples_prepare(void);

/*
 * Samples the event that `run` has selected. `witnesses` are the counters that may serve as
 * witness.
 */
void measure_samples(struct snippet_run *run, uint64_t select, uint64_t witnesses);
