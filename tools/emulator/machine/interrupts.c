#include "tools/emulator/machine/interrupts.h"

#include "tools/emulator/machine/devices/pc.h"
#include "tools/emulator/machine/gates.h"
#include "tools/emulator/machine/journal.h"
#include "tools/emulator/machine/memory.h"
#include "tools/emulator/machine/nested/nested.h"
#include "tools/emulator/machine/outcome.h"

#define OPCODE_INT3 0xcc
#define OPCODE_INT  0xcd

void retire_far_branch(struct vcpu *cpu, bool user)
{
	static const struct work far_branch = {{
		[EVENT_TICKS] = COST_SIMPLE,
		[EVENT_INSTRUCTIONS] = 1,
		[EVENT_BRANCHES] = 1,
		[EVENT_TAKEN] = 1,
		[DETAIL_FAR_BRANCHES] = 1,
	}};

	cpu->shadow = false;
	vcpu_retire(cpu, user, &far_branch);
}

/* AMD counts an interrupt or exception as a branch; here it belongs to the handler's ring. */
static void retire_entry(struct vcpu *cpu, const struct interruption *interruption, bool from_user)
{
	bool is_branch = has(&cpu->pmu.spec, HAS_AMD);
	const struct work work = {{[EVENT_TICKS] = COST_SIMPLE,
				   [EVENT_BRANCHES] = is_branch,
				   [EVENT_TAKEN] = is_branch,
				   [DETAIL_FAR_BRANCHES] = is_branch}};

	if (interruption->kind == INTERRUPTION_SOFTWARE) {
		retire_far_branch(cpu, from_user);
		return;
	}
	if (interruption->kind != INTERRUPTION_EXCEPTION)
		pmu_interrupt_taken(&cpu->pmu, from_user);
	vcpu_retire(cpu, false, &work);
}

void deliver(struct vcpu *cpu, const struct interruption *interruption)
{
	bool from_user = in_user(cpu);

	if (journal_mode)
		journal_entry(cpu, interruption);
	cpu->shadow = false;
	if (enter_gate(cpu, interruption)) {
		retire_entry(cpu, interruption, from_user);
	} else {
		cpu->hand_over = HAND_OVER_INTERRUPTION;
		cpu->handed_over = *interruption;
	}
}

uint32_t interruption_information(const struct interruption *interruption)
{
	return with_field(INJECT_VALID | interruption->vector, INJECT_TYPE, interruption->kind) |
	       (interruption->has_error_code ? INJECT_HAS_ERROR : 0);
}

void inject_handed_over(struct vcpu *cpu)
{
	struct interruption interruption = cpu->handed_over;
	struct vmcb *vmcb = cpu->vmcb;

	vmcb->rip += interruption.length;
	/* Under -icount, QEMU can deliver an injected fixed interrupt twice. */
	if (interruption.kind == INTERRUPTION_EXTERNAL && (vmcb->rflags & RFLAGS_IF)) {
		vmcb->interrupt_vector = interruption.vector;
		vmcb->interrupt_control |= V_IRQ | V_IGN_TPR;
		vmcb->intercepts &= ~INTERCEPT(EXIT_VINTR);
		return;
	}
	if (interruption.kind == INTERRUPTION_EXTERNAL)
		interruption.kind = INTERRUPTION_SOFTWARE;
	vmcb->inject = interruption_information(&interruption);
	vmcb->inject_error = interruption.error_code;
}

void finish_handed_over(struct vcpu *cpu, bool from_user)
{
	if (!(cpu->vmcb->interrupted & INJECT_VALID)) {
		retire_entry(cpu, &cpu->handed_over, from_user);
		return;
	}
	/*
	 * The delivery is retried, unless the exit goes to a hypervisor, which gets the event back.
	 */
	cpu->vmcb->rip -= cpu->handed_over.length;
	cpu->vmcb->interrupted = 0;
	cpu->hand_over = HAND_OVER_INTERRUPTION;
}

void acknowledge_vector(struct vcpu *cpu, unsigned vector)
{
	if (cpu->external_vector)
		pc_acknowledge(cpu);
	else
		lapic_begin_service(&cpu->lapic, vector);
}

void deliver_pending_interrupts(struct vcpu *cpu)
{
	struct lapic *lapic = &cpu->lapic;

	if (cpu->nested.active)
		nested_deliver_pending(cpu);
	if (cpu->nested.holds_interrupts || cpu->hand_over)
		return;
	if (nmi_is_due(cpu)) {
		lapic->nmi_pending = false;
		lapic->nmi_blocked = true;
		deliver(cpu,
			&(struct interruption){.kind = INTERRUPTION_NMI, .vector = VECTOR_NMI});
	}

	unsigned vector = vector_due(cpu);

	if (vector && !cpu->hand_over && (cpu->vmcb->rflags & RFLAGS_IF)) {
		acknowledge_vector(cpu, vector);
		deliver(cpu,
			&(struct interruption){.kind = INTERRUPTION_EXTERNAL, .vector = vector});
	}
}

void await_interrupt_window(struct vmcb *vmcb)
{
	vmcb->interrupt_control |= V_IRQ | V_IGN_TPR;
	vmcb->intercepts |= INTERCEPT(EXIT_VINTR);
}

void await_pending_interrupts(struct vcpu *cpu)
{
	unsigned vector = lapic_waiting_vector(&cpu->lapic);

	nested_await_pending(cpu);
	if (!(vector | cpu->external_vector) || cpu->nested.holds_interrupts)
		return;
	if (cpu->external_vector || lapic_tpr_allows(&cpu->lapic, vector))
		await_interrupt_window(cpu->vmcb);
	else
		cpu->vmcb->intercept_cr |= BIT(EXIT_WRITE_CR8);
}

static void raise(struct vcpu *cpu, unsigned vector, uint32_t error_code, uint64_t address)
{
	const struct interruption exception = {
		.kind = INTERRUPTION_EXCEPTION,
		.vector = vector,
		.has_error_code =
			(VECTORS_WITH_ERROR_CODE & BIT(vector)) && (cpu->vmcb->cr0 & CR0_PE),
		.error_code = error_code,
	};

	if (cpu->nested.active && nested_claims_exception(cpu, &exception, address))
		return;
	if (vector == VECTOR_PF)
		cpu->vmcb->cr2 = address;
	deliver(cpu, &exception);
}

void deliver_exception(struct vcpu *cpu, unsigned vector, uint32_t error_code)
{
	raise(cpu, vector, error_code, 0);
}

void deliver_page_fault(struct vcpu *cpu, uint64_t address, uint32_t error_code)
{
	raise(cpu, VECTOR_PF, error_code, address);
}

static bool calls_bios(const struct vcpu *cpu, uint64_t vector)
{
	uint32_t handler;

	return !(cpu->vmcb->cr0 & CR0_PE) &&
	       guest_read(cpu, cpu->vmcb->idtr.base + vector * sizeof(handler), sizeof(handler),
			  &handler) &&
	       !handler;
}

void emulate_software_interrupt(struct vcpu *cpu)
{
	struct instruction instruction;
	bool from_user = in_user(cpu);

	if (guest_decode(cpu, cpu->vmcb->rip, &instruction) &&
	    (instruction.opcode == OPCODE_INT || instruction.opcode == OPCODE_INT3)) {
		const struct interruption entry = {
			.kind = INTERRUPTION_SOFTWARE,
			.vector = instruction.opcode == OPCODE_INT ? (uint8_t)instruction.immediate
								   : VECTOR_BP,
			.length = instruction.length,
		};

		if (is_pc && calls_bios(cpu, entry.vector))
			end_fatally(
				"CPU %u called the BIOS in real mode (INT %#x, AX %#x), and there is "
				"none; Xen does without if it gets no-real-mode",
				cpu->index, entry.vector, (uint16_t)cpu->gprs[RAX]);
		if (journal_mode)
			journal_entry(cpu, &entry);
		if (enter_gate(cpu, &entry)) {
			retire_far_branch(cpu, from_user);
			return;
		}
	}
	cpu->hand_over = HAND_OVER_INT;
}

void emulate_iret(struct vcpu *cpu)
{
	uint64_t rip = cpu->vmcb->rip;

	if (!return_from_gate(cpu)) {
		cpu->hand_over = HAND_OVER_IRET;
		return;
	}
	if (journal_mode)
		journal_iret(cpu, rip);
	*nmi_blocking(cpu) = false;
	retire_far_branch(cpu, false);
	pmu_iret_done(&cpu->pmu, in_user(cpu));
}
