#include "tools/emulator/machine/memory.h"

#include "tools/emulator/machine/host.h"

#define PAGE_SHIFT	12
#define PAE_TOP_ADDRESS BITS(31, 5)

void *guest_physical(uint64_t address)
{
	return address < GUEST_RAM_SIZE ? host_pointer(GUEST_RAM_BASE + address) : NULL;
}

uint64_t guest_physical_address(const void *pointer)
{
	return (uint64_t)pointer - GUEST_RAM_BASE;
}

static void *walk(const struct vmcb *vmcb, uint64_t address, uint64_t rights)
{
	bool wide = vmcb->cr4 & CR4_PAE, long_mode = vmcb->efer & EFER_LMA;
	unsigned levels = !long_mode ? 2 + wide : vmcb->cr4 & CR4_LA57 ? 5 : 4;
	unsigned index_bits = wide ? 9 : 10;
	uint64_t table = vmcb->cr3 & (levels == 3 ? PAE_TOP_ADDRESS : PTE_ADDRESS);

	for (unsigned level = levels;; level--) {
		unsigned shift = PAGE_SHIFT + (level - 1) * index_bits;
		uint64_t index = (address >> shift) & low_bits(index_bits);
		const void *at = guest_physical(table + index * (wide ? 8 : 4));
		uint64_t entry = !at ? 0 : wide ? *(const uint64_t *)at : *(const uint32_t *)at;
		/* The top level of 32-bit PAE paging has no rights. */
		uint64_t needed = PTE_PRESENT | (levels == 3 && level == 3 ? 0 : rights);

		if ((entry & needed) != needed)
			return NULL;
		table = entry & PTE_ADDRESS;
		if (level == 1 || (entry & PTE_LARGE))
			return guest_physical((table & ~low_bits(shift)) |
					      (address & low_bits(shift)));
	}
}

void *guest_linear(const struct vcpu *cpu, uint64_t address, uint64_t size, uint64_t rights)
{
	if (address % PAGE_SIZE + size > PAGE_SIZE)
		return NULL;
	return cpu->vmcb->cr0 & CR0_PG ? walk(cpu->vmcb, address, rights) : guest_physical(address);
}

bool guest_read(const struct vcpu *cpu, uint64_t address, uint64_t size, void *to)
{
	const uint8_t *from = NULL;

	for (uint64_t i = 0; i < size; i++, from++) {
		if (!from || (address + i) % PAGE_SIZE == 0)
			from = guest_linear(cpu, address + i, 1, 0);
		if (!from)
			return false;
		((uint8_t *)to)[i] = *from;
	}
	return true;
}

bool guest_decode(const struct vcpu *cpu, uint64_t rip, struct instruction *instruction)
{
	bool long_mode = in_long_mode(cpu);
	uint64_t address = rip + (long_mode ? 0 : cpu->vmcb->cs.base);
	const uint8_t *bytes = guest_linear(cpu, address, MAX_INSTRUCTION_LENGTH, 0);

	if (!long_mode && !(cpu->vmcb->cs.attributes & SEGMENT_32_BIT))
		return false;
	if (bytes)
		return decode_instruction(bytes, long_mode, instruction);

	/* Near the end of a page, the next need not be mapped. */
	uint8_t copy[MAX_INSTRUCTION_LENGTH] = {0};

	return (guest_read(cpu, address, sizeof(copy), copy) || guest_linear(cpu, address, 1, 0)) &&
	       decode_instruction(copy, long_mode, instruction);
}

uint64_t operand_address(struct vcpu *cpu, const struct instruction *instruction)
{
	uint64_t address = instruction->displacement;

	if (instruction->base == RIP_RELATIVE)
		address += cpu->vmcb->rip + instruction->length;
	else if (instruction->base != NO_REGISTER)
		address += cpu->gprs[instruction->base];
	if (instruction->index != NO_REGISTER)
		address += cpu->gprs[instruction->index] << instruction->scale;
	address &= low_bits(instruction->address_size * UINT64_C(8));
	if (instruction->segment == SEGMENT_FLAT)
		return address;
	vcpu_save_segments(cpu);
	return address +
	       (instruction->segment == SEGMENT_FS ? cpu->vmcb->fs.base : cpu->vmcb->gs.base);
}

bool branch_target(struct vcpu *cpu, const struct instruction *instruction, uint64_t *target)
{
	uint64_t size = in_long_mode(cpu) ? 8 : 4;

	*target = 0;
	if (instruction->flow == FLOW_RETURN)
		return guest_read(cpu, cpu->gprs[RSP], size, target);
	if (instruction->has_memory)
		return guest_read(cpu, operand_address(cpu, instruction), size, target);
	if (instruction->flow == FLOW_INDIRECT_CALL || instruction->flow == FLOW_INDIRECT_JUMP)
		*target = cpu->gprs[instruction->rm];
	else
		*target = cpu->vmcb->rip + instruction->length + instruction->immediate;
	return true;
}
