/*
 * Entries to a handler and returns from one. While they matter to a counter, the emulator carries
 * them out itself, and so knows the guest's ring. It hands an unusual or faulting one over to QEMU
 * for one step.
 */
#pragma once

#include "tools/emulator/machine/vcpu.h"

/* Delivers what is pending, if the guest can take it. */
void deliver_pending_interrupts(struct vcpu *cpu);
/* Asks for an exit once the guest can take what is still pending. */
void await_pending_interrupts(struct vcpu *cpu);
/* Asks for an exit once RFLAGS.IF is set. */
void await_interrupt_window(struct vmcb *vmcb);

/* Acknowledges the vector that vector_due() returned, at the APIC or the 8259s. */
void acknowledge_vector(struct vcpu *cpu, unsigned vector);
void deliver(struct vcpu *cpu, const struct interruption *interruption);
/* These leave a nested guest instead, if its hypervisor intercepts the exception. */
void deliver_exception(struct vcpu *cpu, unsigned vector, uint32_t error_code);
void deliver_page_fault(struct vcpu *cpu, uint64_t address, uint32_t error_code);

/* Call these before and after the step in which QEMU delivers an interruption. */
void inject_handed_over(struct vcpu *cpu);
void finish_handed_over(struct vcpu *cpu, bool from_user);
/* Encodes an interruption as SVM and VMX do in their injection fields. */
uint32_t interruption_information(const struct interruption *interruption);

void emulate_software_interrupt(struct vcpu *cpu);
void emulate_iret(struct vcpu *cpu);
/* Counts an INT, IRET or SYSCALL that the emulator carried out. */
void retire_far_branch(struct vcpu *cpu, bool user);

/* Returns the NMI-blocking flag that the next IRET clears. */
static inline bool *nmi_blocking(struct vcpu *cpu)
{
	return cpu->nested.has_own_nmis ? &cpu->nested.nmi_blocked : &cpu->lapic.nmi_blocked;
}

static inline bool nmi_is_due(const struct vcpu *cpu)
{
	return cpu->lapic.nmi_pending && !cpu->lapic.nmi_blocked;
}

/* The vector that the 8259s or the APIC have for the CPU, or 0. */
static inline unsigned vector_due(const struct vcpu *cpu)
{
	unsigned vector = lapic_waiting_vector(&cpu->lapic);

	if (cpu->external_vector)
		return cpu->external_vector;
	return vector && lapic_tpr_allows(&cpu->lapic, vector) ? vector : 0;
}
