/*
 * APM vol. 2, "Secure Virtual Machine". VMLOAD, VMSAVE, CLGI and STGI cost no exit: QEMU runs the
 * first two on true addresses, and keeps GIF for the others.
 */
#include "tools/emulator/machine/nested/svm.h"

#include "tools/emulator/machine/interrupts.h"
#include "tools/emulator/machine/memory.h"
#include "tools/emulator/machine/nested/transition.h"
#include "tools/emulator/machine/world.h"

#define SVM_INSTRUCTION_LENGTH 3
#define VECTOR_OF	       4

#define LEFT_TO_QEMU BITS(EXIT_SKINIT - 1 - EXIT_INTR, EXIT_VMMCALL + 1 - EXIT_INTR)
/* INTR, NMI, SMI, INIT and VINTR come from the emulated APIC or from this file, not from QEMU. */
#define INTERRUPT_EXITS BITS(EXIT_VINTR - EXIT_INTR, 0)

static struct svm_registers registers_of(const struct vmcb *vmcb)
{
	return (struct svm_registers){vmcb->es,	    vmcb->cs,	vmcb->ss,  vmcb->ds,  vmcb->gdtr,
				      vmcb->idtr,   vmcb->efer, vmcb->cr0, vmcb->cr3, vmcb->cr4,
				      vmcb->rflags, vmcb->rip,	vmcb->rsp, vmcb->rax, vmcb->cpl};
}

static void set_registers(struct vmcb *vmcb, const struct svm_registers *from)
{
	vmcb->es = from->es;
	vmcb->cs = from->cs;
	vmcb->ss = from->ss;
	vmcb->ds = from->ds;
	vmcb->gdtr = from->gdtr;
	vmcb->idtr = from->idtr;
	vmcb->efer = from->efer;
	vmcb->cr0 = from->cr0;
	vmcb->cr3 = from->cr3;
	vmcb->cr4 = from->cr4;
	vmcb->rflags = from->rflags;
	vmcb->rip = from->rip;
	vmcb->rsp = from->rsp;
	vmcb->rax = from->rax;
	vmcb->cpl = from->cpl;
}

/* Gives the CPU these registers, and returns those that it had. */
static struct svm_registers exchange_registers(struct vcpu *cpu, const struct svm_registers *next)
{
	struct svm_registers previous = registers_of(cpu->vmcb);

	previous.rax = cpu->gprs[RAX];
	previous.rsp = cpu->gprs[RSP];
	set_registers(cpu->vmcb, next);
	cpu->gprs[RAX] = next->rax;
	cpu->gprs[RSP] = next->rsp;
	return previous;
}

static bool intercepts(const struct vmcb *control, uint64_t exit)
{
	switch (exit) {
	case EXIT_READ_CR ... EXIT_READ_DR - 1:
		return control->intercept_cr & BIT(exit);
	case EXIT_READ_DR ... EXIT_EXCEPTION - 1:
		return control->intercept_dr & BIT(exit - EXIT_READ_DR);
	case EXIT_EXCEPTION ... EXIT_INTR - 1:
		return control->intercept_exceptions & BIT(exit - EXIT_EXCEPTION);
	case EXIT_INTR ... EXIT_INTR + 63:
		return control->intercepts & INTERCEPT(exit);
	default:
		return exit != EXIT_NESTED_FAULT || (control->nested_paging & 1);
	}
}

static void leave(struct vcpu *cpu, uint64_t exit, uint64_t info_1, uint64_t info_2)
{
	struct vmcb *control = cpu->nested.svm.control, *vmcb = cpu->vmcb;
	/* For other exits, the hypervisor decodes the instruction anyway, or there is none. */
	bool has_length = exit > EXIT_SELECTIVE_CR0 && exit < EXIT_NESTED_FAULT;
	unsigned length = has_length ? intercepted_length(cpu) : 0;

	control->exit_code = exit;
	control->exit_info_1 = info_1;
	control->exit_info_2 = info_2;
	control->next_rip = length ? vmcb->rip + length : 0;
	control->interrupt_shadow = cpu->shadow;
	control->cr2 = vmcb->cr2;
	control->dr6 = vmcb->dr6;
	control->dr7 = vmcb->dr7;
	control->inject = 0;
	control->interrupted_error = cpu->handed_over.error_code;
	control->interrupted = leave_nested(cpu);

	struct svm_registers guest = exchange_registers(cpu, &cpu->nested.svm.hypervisor);

	set_registers(control, &guest);
	cpu->nested.holds_interrupts = true;
	pmu_set_svm_mode(&cpu->pmu, true, false);
}

static void inject(struct vcpu *cpu, const struct vmcb *control)
{
	uint32_t information = control->inject;
	uint8_t vector = information;

	/* #BP and #OF return behind their instruction, like an INT. */
	if (field(information, INJECT_TYPE) == INTERRUPTION_EXCEPTION &&
	    (vector == VECTOR_BP || vector == VECTOR_OF))
		information = with_field(information, INJECT_TYPE, INTERRUPTION_SOFTWARE);
	inject_into_nested(cpu, information, control->inject_error,
			   control->next_rip ? control->next_rip - control->rip : 0);
}

/* The VMRUN itself is the hypervisor's instruction, and no event of the guest's. */
static void enter(struct vcpu *cpu)
{
	struct vmcb *control = guest_physical(cpu->gprs[RAX]), *vmcb = cpu->vmcb;
	struct nested *nested = &cpu->nested;

	if (!control) {
		deliver_exception(cpu, VECTOR_GP, 0);
		return;
	}
	vcpu_complete(cpu, SVM_INSTRUCTION_LENGTH, COST_SIMPLE);
	if (!intercepts(control, EXIT_VMRUN) || !control->asid || !(control->efer & EFER_SVME)) {
		control->exit_code = UINT64_MAX;
		nested->holds_interrupts = true;
		return;
	}

	struct svm_registers guest = registers_of(control);

	nested->svm.control = control;
	nested->svm.hypervisor = exchange_registers(cpu, &guest);
	nested->active = true;
	nested->holds_interrupts =
		control->intercepts & (INTERCEPT(EXIT_INTR) | INTERCEPT(EXIT_NMI));
	nested->has_own_tpr = control->interrupt_control & V_INTR_MASKING;
	nested->page_table = control->nested_paging & 1 ? control->nested_cr3 : 0;
	nested->tsc_offset = control->tsc_offset;
	vmcb->cr2 = control->cr2;
	vmcb->dr6 = control->dr6;
	vmcb->dr7 = control->dr7;
	cpu->shadow = control->interrupt_shadow & 1;
	world_prepare_nested(vmcb, nested->page_table);
	pmu_set_svm_mode(&cpu->pmu, true, true);
	inject(cpu, control);
}

void svm_enable(struct vcpu *cpu, bool enabled)
{
	if (enabled == cpu->nested.enabled)
		return;
	cpu->nested = (struct nested){.enabled = enabled};
	pmu_set_svm_mode(&cpu->pmu, enabled, false);
}

void svm_load_controls(struct vcpu *cpu)
{
	const struct vmcb *control = cpu->nested.svm.control;
	struct vmcb *vmcb = cpu->vmcb;

	if (!cpu->nested.active) {
		vmcb->intercepts &= ~LEFT_TO_QEMU;
		vmcb->interrupt_control |=
			V_GIF_ENABLE | (cpu->nested.holds_interrupts ? 0 : V_GIF);
		return;
	}
	vmcb->intercept_cr |= control->intercept_cr;
	vmcb->intercept_dr |= control->intercept_dr;
	vmcb->intercept_exceptions |= control->intercept_exceptions;
	vmcb->intercepts |= control->intercepts & ~INTERRUPT_EXITS;
	if (cpu->nested.has_own_tpr)
		vmcb->interrupt_control =
			with_field(vmcb->interrupt_control, V_TPR, control->interrupt_control);
}

void svm_store_controls(struct vcpu *cpu)
{
	struct vmcb *control = cpu->nested.svm.control;
	uint32_t current = cpu->vmcb->interrupt_control;

	if (!cpu->nested.active)
		cpu->nested.holds_interrupts = !(current & V_GIF);
	else if (cpu->nested.has_own_tpr)
		control->interrupt_control = with_field(control->interrupt_control, V_TPR, current);
}

static bool has_virtual_interrupt(const struct vmcb *control)
{
	uint32_t bits = control->interrupt_control;

	return (bits & V_IRQ) &&
	       ((bits & V_IGN_TPR) || field(bits, V_PRIORITY) > field(bits, V_TPR));
}

/* An interrupt that is an exit stays pending, for the hypervisor to take once it sets GIF. */
void svm_deliver_pending(struct vcpu *cpu)
{
	struct vmcb *control = cpu->nested.svm.control;
	uint64_t masking_flags =
		cpu->nested.has_own_tpr ? cpu->nested.svm.hypervisor.rflags : cpu->vmcb->rflags;

	if (nmi_is_due(cpu) && intercepts(control, EXIT_NMI)) {
		leave(cpu, EXIT_NMI, 0, 0);
	} else if (vector_due(cpu) && (masking_flags & RFLAGS_IF) &&
		   intercepts(control, EXIT_INTR)) {
		leave(cpu, EXIT_INTR, 0, 0);
	} else if (!has_virtual_interrupt(control) || !(cpu->vmcb->rflags & RFLAGS_IF)) {
		return;
	} else if (intercepts(control, EXIT_VINTR)) {
		leave(cpu, EXIT_VINTR, 0, 0);
	} else {
		control->interrupt_control &= ~V_IRQ;
		deliver(cpu, &(struct interruption){.kind = INTERRUPTION_EXTERNAL,
						    .vector = control->interrupt_vector});
	}
}

void svm_await_pending(struct vcpu *cpu)
{
	if (cpu->nested.active && has_virtual_interrupt(cpu->nested.svm.control))
		await_interrupt_window(cpu->vmcb);
	if (!cpu->nested.active &&
	    (nmi_is_due(cpu) || cpu->external_vector || lapic_waiting_vector(&cpu->lapic)))
		cpu->vmcb->intercepts |= INTERCEPT(EXIT_STGI);
}

static bool wants_exit(const struct vcpu *cpu)
{
	const struct vmcb *control = cpu->nested.svm.control, *vmcb = cpu->vmcb;
	uint64_t exit = vmcb->exit_code, msr_bit = msr_map_bit(cpu->gprs[RCX]);

	if (within(exit, EXIT_EXCEPTION, EXIT_VINTR + 1 - EXIT_EXCEPTION) ||
	    !intercepts(control, exit))
		return false;
	if (exit == EXIT_MSR)
		return msr_bit == NEVER ||
		       bitmap_has(control->msr_map, msr_bit + vmcb->exit_info_1);
	return exit != EXIT_IO || bitmap_has(control->io_map, field(vmcb->exit_info_1, IO_PORT));
}

bool svm_handles_exit(struct vcpu *cpu)
{
	const struct vmcb *vmcb = cpu->vmcb;
	uint64_t exit = vmcb->exit_code;

	if (cpu->nested.active) {
		if (!wants_exit(cpu))
			return false;
		leave(cpu, (uint32_t)exit == EXIT_INVALID ? UINT64_MAX : exit, vmcb->exit_info_1,
		      vmcb->exit_info_2);
	} else if (exit == EXIT_VMRUN) {
		enter(cpu);
	} else if (exit == EXIT_STGI || exit == EXIT_INVLPGA) {
		/* INVLPGA has nothing to do: each of our own exits has emptied the TLB. */
		cpu->nested.holds_interrupts &= exit != EXIT_STGI;
		vcpu_complete(cpu, SVM_INSTRUCTION_LENGTH, COST_PLAIN);
	} else {
		return false;
	}
	return true;
}

bool svm_claims_exception(struct vcpu *cpu, const struct interruption *exception, uint64_t address)
{
	uint64_t exit = EXIT_EXCEPTION + exception->vector;

	if (!intercepts(cpu->nested.svm.control, exit))
		return false;
	leave(cpu, exit, exception->error_code, address);
	return true;
}
