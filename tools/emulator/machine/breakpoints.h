/* Gives each CPU its own debug registers, of which VMRUN switches only DR6 and DR7. */
#pragma once

#include "tools/emulator/machine/vcpu.h"

void breakpoints_start(void);
void breakpoints_put_away(struct vcpu *cpu);
void breakpoints_take_up(const struct vcpu *cpu);
/* breakpoints_before_run() and breakpoints_after_run() go around each run of the current CPU. */
/* Puts the debugger's four addresses into DR0 to DR3, or with NULL the current CPU's own. */
void breakpoints_lend(struct vcpu *cpu, const uint64_t *addresses);
void breakpoints_before_run(const struct vcpu *cpu);
void breakpoints_after_run(const struct vcpu *cpu);
