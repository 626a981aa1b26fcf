/*
 * Accesses outside RAM. The emulator carries out a plain MOV itself. Any other instruction on an
 * APIC's page is left to QEMU for one step, with a copy of the registers mapped there.
 */
#pragma once

#include "tools/emulator/machine/vcpu.h"

void emulate_mmio(struct vcpu *cpu, uint64_t address);
/* Call these before and after that step. `work` is what the step did. */
void apic_step_begin(struct vcpu *cpu);
void apic_step_end(struct vcpu *cpu, struct work *work);

/*
 * Some kernels, such as xv6, read the APIC's ID for every lock that they take. On the PC, a CPU
 * that has done so often reads all registers from a copy, with no exit. The timer's count there
 * moves in steps, and the journal misses those reads. Call these around any run other than the step
 * above. The first may lower the run's budget.
 */
void apic_copy_show(struct vcpu *cpu, uint64_t *budget);
void apic_copy_hide(void);
