/* A run, in this folder, is one entry to the guest and the exit that ends it. */
#pragma once

#include "tools/emulator/machine/vcpu.h"

/* Fires the APIC timer and those of the PC, if they are due. */
void vcpu_expire_timer(struct vcpu *cpu);

/* How much work may pass before the model or a timer has something to do. */
void vcpu_horizon(struct vcpu *cpu, struct work *limit);
void run_once(struct vcpu *cpu, uint64_t most_ticks);
