/*
 * Every entry to a handler and every return from one. The emulator does these itself, so it always
 * knows the guest's ring. What is unusual or faults, it hands over to QEMU for one step.
 */
#pragma once

#include "tools/emulator/machine/vcpu.h"

/* Delivers what is pending if the guest can take it; if not, asks for an exit once it can. */
void deliver_pending_interrupt(struct vcpu *cpu);
void deliver_exception(struct vcpu *cpu, unsigned vector, uint32_t error_code);
void emulate_software_interrupt(struct vcpu *cpu);
void emulate_iret(struct vcpu *cpu);
