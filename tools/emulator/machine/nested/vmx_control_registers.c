/* CR4.VMXE, and the masks and read shadows that VMX puts on a nested guest's CR0 and CR4. */
#include "tools/emulator/machine/memory.h"
#include "tools/emulator/machine/nested/vmcs.h"

#define OPCODE_SMSW_OR_LMSW (MAP_0F + 0x01)
#define OPCODE_CLTS	    (MAP_0F + 0x06)
#define OPCODE_MOV_FROM_CR  (MAP_0F + 0x20)
#define OPCODE_MOV_TO_CR    (MAP_0F + 0x22)
#define GROUP_LMSW	    6
#define LMSW_BITS	    BITS(3, 0)

/* These are fields of the exit qualification. */
#define ACCESS_TYPE BITS(5, 4)
#define ACCESS_GPR  BITS(11, 8)
#define LMSW_SOURCE BITS(31, 16)

enum access_type {
	MOV_TO_CR,
	MOV_FROM_CR,
	CLTS,
	LMSW,
};

static uint64_t source_of(struct vcpu *cpu, const struct instruction *instruction)
{
	uint64_t value = cpu->gprs[instruction->rm];

	if (instruction->has_memory)
		guest_read(cpu, operand_address(cpu, instruction), sizeof(uint16_t), &value);
	return in_long_mode(cpu) ? value : (uint32_t)value;
}

static void leave(struct vcpu *cpu, enum access_type type, uint64_t details)
{
	vmx_leave_at_instruction(cpu, REASON_CONTROL_REGISTER,
				 with_field(details, ACCESS_TYPE, type));
}

static bool access_hypervisors_cr4(struct vcpu *cpu, const struct instruction *instruction)
{
	uint64_t value = source_of(cpu, instruction);

	if (instruction->reg != 4)
		return false;
	if (instruction->opcode == OPCODE_MOV_FROM_CR) {
		cpu->gprs[instruction->rm] = cpu->vmcb->cr4 | CR4_VMXE;
	} else if (instruction->opcode == OPCODE_MOV_TO_CR) {
		cpu->vmcb->cr4 = value & ~CR4_VMXE;
		if (!(value & CR4_VMXE))
			cpu->nested = (struct nested){0};
		cpu->nested.enabled = value & CR4_VMXE;
	} else {
		return false;
	}
	vcpu_complete(cpu, instruction->length, COST_PLAIN);
	return true;
}

/* Handles CLTS, LMSW and SMSW. QEMU runs those that cause no VM exit. */
static void access_status_word(struct vcpu *cpu, const struct instruction *instruction)
{
	uint64_t mask = VMCS(cpu, CR0_MASK), shadow = VMCS(cpu, CR0_SHADOW);
	bool loads = instruction->opcode == OPCODE_SMSW_OR_LMSW && instruction->reg == GROUP_LMSW;
	uint64_t source = loads ? source_of(cpu, instruction) : 0;

	if (instruction->opcode == OPCODE_CLTS && (mask & shadow & CR0_TS))
		leave(cpu, CLTS, 0);
	else if (loads && (((source | (shadow & CR0_PE)) ^ shadow) & mask & LMSW_BITS))
		leave(cpu, LMSW, with_field(0, LMSW_SOURCE, source));
	else
		cpu->hand_over = HAND_OVER_CR0_ACCESS;
}

static void move_masked(struct vcpu *cpu, const struct instruction *instruction, bool reads)
{
	bool is_cr0 = instruction->reg == 0;
	uint64_t mask = VMCS(cpu, is_cr0 ? CR0_MASK : CR4_MASK);
	uint64_t shadow = VMCS(cpu, is_cr0 ? CR0_SHADOW : CR4_SHADOW);
	uint64_t actual = is_cr0 ? cpu->vmcb->cr0 : cpu->vmcb->cr4,
		 source = source_of(cpu, instruction);

	if (reads) {
		cpu->gprs[instruction->rm] = (actual & ~mask) | (shadow & mask);
	} else if ((source ^ shadow) & mask) {
		leave(cpu, MOV_TO_CR, with_field(instruction->reg, ACCESS_GPR, instruction->rm));
		return;
	} else if (is_cr0) {
		cpu->vmcb->cr0 = (actual & mask) | (source & ~mask);
	} else {
		cpu->vmcb->cr4 = (actual & mask) | (source & ~mask);
	}
	vcpu_complete(cpu, instruction->length, COST_PLAIN);
}

bool vmx_access_control_register(struct vcpu *cpu)
{
	struct instruction instruction;

	if (!guest_decode(cpu, cpu->vmcb->rip, &instruction))
		return false;
	if (!cpu->nested.active)
		return access_hypervisors_cr4(cpu, &instruction);

	bool reads = instruction.opcode == OPCODE_MOV_FROM_CR;

	if (!reads && instruction.opcode != OPCODE_MOV_TO_CR)
		access_status_word(cpu, &instruction);
	else if (instruction.reg == 0 || instruction.reg == 4)
		move_masked(cpu, &instruction, reads);
	else
		leave(cpu, reads ? MOV_FROM_CR : MOV_TO_CR,
		      with_field(instruction.reg, ACCESS_GPR, instruction.rm));
	return true;
}
