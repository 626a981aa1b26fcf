#include "tools/emulator/machine/interrupts.h"

#include "tools/emulator/machine/gates.h"
#include "tools/emulator/machine/memory.h"

#define OPCODE_INT3 0xcc
#define OPCODE_INT  0xcd

static const struct work far_branch = {{
	[EVENT_TICKS] = COST_SIMPLE,
	[EVENT_INSTRUCTIONS] = 1,
	[EVENT_BRANCHES] = 1,
	[EVENT_TAKEN] = 1,
}};

/* AMD counts an interrupt or exception as a branch; here it belongs to the handler's ring. */
static void retire_entry(struct vcpu *cpu)
{
	bool is_branch = has(&cpu->pmu.spec, HAS_AMD);
	const struct work work = {{[EVENT_TICKS] = COST_SIMPLE,
				   [EVENT_BRANCHES] = is_branch,
				   [EVENT_TAKEN] = is_branch}};

	cpu->shadow = false;
	vcpu_retire(cpu, false, &work);
}

static void request_virtual_interrupt(struct vmcb *vmcb, unsigned vector)
{
	vmcb->interrupt_vector = vector;
	vmcb->interrupt_control |= V_IRQ | V_IGN_TPR;
}

static void deliver_interrupt(struct vcpu *cpu, unsigned vector)
{
	const struct gate_entry entry = {.vector = vector, .return_rip = cpu->vmcb->rip};
	bool from_user = in_user(cpu);

	if (!enter_gate(cpu, &entry)) {
		/* Under -icount, QEMU can deliver an injected fixed interrupt twice. */
		if (vector == VECTOR_NMI)
			cpu->vmcb->inject = INJECT_VALID | INJECT_NMI | vector;
		else
			request_virtual_interrupt(cpu->vmcb, vector);
		cpu->hands_over_event = true;
	}
	pmu_interrupt_taken(&cpu->pmu, from_user);
	retire_entry(cpu);
}

void deliver_pending_interrupt(struct vcpu *cpu)
{
	struct lapic *lapic = &cpu->lapic;
	struct vmcb *vmcb = cpu->vmcb;

	if (lapic->nmi_pending && !lapic->nmi_blocked) {
		lapic->nmi_pending = false;
		lapic->nmi_blocked = true;
		deliver_interrupt(cpu, VECTOR_NMI);
	}

	unsigned vector = lapic_waiting_vector(lapic);

	if (!vector || cpu->hands_over_event)
		return;
	if (!lapic_tpr_allows(lapic, vector)) {
		vmcb->intercept_cr = BIT(EXIT_WRITE_CR8);
	} else if (vmcb->rflags & RFLAGS_IF) {
		lapic_begin_service(lapic, vector);
		deliver_interrupt(cpu, vector);
	} else {
		request_virtual_interrupt(vmcb, vector);
		vmcb->intercepts |= INTERCEPT(EXIT_VINTR);
	}
}

void deliver_exception(struct vcpu *cpu, unsigned vector, uint32_t error_code)
{
	const struct gate_entry entry = {
		.vector = vector,
		.return_rip = cpu->vmcb->rip,
		.has_error_code = VECTORS_WITH_ERROR_CODE & BIT(vector),
		.error_code = error_code,
	};

	if (!enter_gate(cpu, &entry)) {
		cpu->vmcb->inject = INJECT_VALID | INJECT_EXCEPTION | vector |
				    (entry.has_error_code ? INJECT_HAS_ERROR : 0);
		cpu->vmcb->inject_error = error_code;
		cpu->hands_over_event = true;
	}
	retire_entry(cpu);
}

void emulate_software_interrupt(struct vcpu *cpu)
{
	struct instruction instruction;
	bool from_user = in_user(cpu);

	if (guest_decode(cpu, cpu->vmcb->rip, &instruction) &&
	    (instruction.opcode == OPCODE_INT || instruction.opcode == OPCODE_INT3)) {
		const struct gate_entry entry = {
			.vector = instruction.opcode == OPCODE_INT ? (uint8_t)instruction.immediate
								   : VECTOR_BP,
			.return_rip = cpu->vmcb->rip + instruction.length,
			.software = true,
		};

		if (enter_gate(cpu, &entry)) {
			cpu->shadow = false;
			vcpu_retire(cpu, from_user, &far_branch);
			return;
		}
	}
	cpu->hand_over = INTERCEPT(EXIT_SWINT);
}

void emulate_iret(struct vcpu *cpu)
{
	cpu->lapic.nmi_blocked = false;
	if (!return_from_gate(cpu)) {
		cpu->hand_over = INTERCEPT(EXIT_IRET);
		return;
	}
	cpu->shadow = false;
	vcpu_retire(cpu, false, &far_branch);
	pmu_iret_done(&cpu->pmu, in_user(cpu));
}
