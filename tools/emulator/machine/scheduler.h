/* Gives QEMU's CPU to the virtual CPU whose clock is furthest behind. */
#pragma once

#include "tools/emulator/machine/vcpu.h"

/*
 * If set, a running CPU takes an IPI at once, out of its turn, so that signals to it do not merge.
 */
extern bool scheduler_hurries_ipis;

_Noreturn void scheduler_run(void);
/*
 * Tells the scheduler that an interrupt or a store has reached the CPU, at `now` on the sender's
 * clock.
 */
void scheduler_wake(struct vcpu *cpu, uint64_t now);
