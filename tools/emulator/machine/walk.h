/*
 * Exact counts on a QEMU that does not run the plugin. The emulator decodes the guest's code up to
 * the next branch or REP, and lets it run no further. That costs an exit for each branch, except in
 * a loop that has only one branch.
 */
#pragma once

#include "tools/emulator/machine/vcpu.h"

/* Plans the next run, and returns the part of `budget` that it may use. */
uint64_t walk_begin(struct vcpu *cpu, uint64_t budget);
/* Returns the work of the planned run, in which QEMU counted `counted` instructions. */
struct work walk_end(struct vcpu *cpu, uint64_t counted);
