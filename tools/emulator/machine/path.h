/*
 * Exact branch counts. QEMU counts instructions only, so while a branch event is counted the guest
 * runs along paths that are known in advance, and the instruction count says how far it came.
 */
#pragma once

#include "tools/emulator/machine/vcpu.h"

/* Plans a path from RIP, and returns how many instructions may run on it within `limit`. */
uint64_t path_begin(struct vcpu *cpu, const struct work *limit);
/* Fills in `work` for the instructions that ran. An exit that the path caused becomes EXIT_NMI. */
void path_end(struct vcpu *cpu, uint64_t executed, struct work *work);
