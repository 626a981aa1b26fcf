/*
 * Loops that poll a device of the PC. Each read costs an exit, so a timer that is polled answers
 * ever more slowly, and the user is told of a loop that waits in vain. No lap is left out: only
 * time passes, as on a slow bus. Call these during the read.
 */
#pragma once

#include "tools/emulator/machine/journal.h"

#define ALWAYS_CHANGING 0

/* `changes_at` is the clock at which the port's value may next change, or NEVER. */
RARE void polling_read_timer(struct vcpu *cpu, uint16_t port, uint64_t changes_at);
/* What was read will never change: there is no device, or none that will have input. */
RARE void polling_read_in_vain(struct vcpu *cpu, uint64_t address, bool is_memory);
/* Call this for a read of any other device. */
RARE void polling_read_device(const struct vcpu *cpu);
/* The guest has written output, so it is not just waiting. */
RARE void polling_forget(const struct vcpu *cpu);
/* Returns how many ticks longer the read takes. The caller lets them pass. */
RARE uint64_t polling_delay(struct vcpu *cpu);
