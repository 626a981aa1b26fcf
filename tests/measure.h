/* The user's own question. It is no part of the suite, so the linker does not gather it. */
#pragma once

#include "harness/snippet_run.h"

extern const struct declaration measure_declaration;

/* Once, on the boot CPU. False if memory runs out. */
bool measure_samples_prepare(void);

/* Samples the event that `run` has selected. `witnesses` may count it too, and must agree. */
void measure_samples(struct snippet_run *run, uint64_t select, uint64_t witnesses);
