#include "tools/emulator/machine/memory.h"

#include "tools/emulator/machine/host.h"
#include "tools/emulator/machine/nested/ept.h"

#define GUEST_WINDOW BIT(32) /* see start.S */

void *guest_physical(uint64_t address)
{
	return address < config->ram_size ? host_pointer(GUEST_WINDOW + address) : NULL;
}

uint64_t guest_physical_address(const void *pointer)
{
	return (uint64_t)pointer - GUEST_WINDOW;
}

static uint64_t address_in_page(uint64_t entry, uint64_t address, unsigned shift)
{
	return (entry & PTE_ADDRESS & ~low_bits(shift)) | (address & low_bits(shift));
}

/* Intel's EPT has the bits that matter here in the same places as AMD's nested page tables. */
static void *walk_nested(void *(*table_at)(uint64_t), uint64_t entry, uint64_t address,
			 uint64_t rights)
{
	uint64_t needed = PTE_PRESENT | (rights & PTE_WRITABLE);

	for (unsigned shift = PAGE_SHIFT + 3 * TABLE_BITS;; shift -= TABLE_BITS) {
		const uint64_t *table = table_at(entry & PTE_ADDRESS);

		entry = table ? table[(address >> shift) % TABLE_ENTRIES] : 0;
		if ((entry & needed) != needed)
			return NULL;
		if (shift == PAGE_SHIFT || (entry & PTE_LARGE))
			return guest_physical(address_in_page(entry, address, shift));
	}
}

/*
 * To learn whether a page is in use, KVM takes its rights out of the EPT with no INVEPT. The guest
 * runs on from the shadow, as it would from a TLB, so the emulator must find its code there too.
 */
void *guest_mapped(const struct vcpu *cpu, uint64_t address, uint64_t rights)
{
	uint64_t root = cpu->nested.page_table;
	void *at =
		root ? walk_nested(guest_physical, root, address, rights) : guest_physical(address);

	if (!at && root && has(&cpu->type->spec, HAS_INTEL))
		return walk_nested(host_pointer, ept_shadow(root), address, rights);
	return at;
}

static void *walk(const struct vcpu *cpu, uint64_t address, uint64_t rights, unsigned *page_shift)
{
	const struct vmcb *vmcb = cpu->vmcb;
	bool wide = vmcb->cr4 & CR4_PAE, long_mode = vmcb->efer & EFER_LMA;
	unsigned levels = !long_mode ? 2 + wide : vmcb->cr4 & CR4_LA57 ? 5 : 4;
	unsigned index_bits = wide ? TABLE_BITS : TABLE_BITS + 1;
	uint64_t table = vmcb->cr3 & (levels == 3 ? PAE_TOP_ADDRESS : PTE_ADDRESS);

	for (unsigned level = levels;; level--) {
		unsigned shift = PAGE_SHIFT + (level - 1) * index_bits;
		uint64_t index = (address >> shift) & low_bits(index_bits);
		const void *at = guest_mapped(cpu, table + index * (wide ? 8 : 4), 0);
		uint64_t entry = !at ? 0 : wide ? *(const uint64_t *)at : *(const uint32_t *)at;
		/* The top level of 32-bit PAE paging has no rights. */
		uint64_t needed = PTE_PRESENT | (levels == 3 && level == 3 ? 0 : rights);
		bool is_last = level == 1 || (entry & PTE_LARGE);

		if (~entry & needed & ~(is_last ? 0 : PTE_DIRTY))
			return NULL;
		table = entry & PTE_ADDRESS;
		*page_shift = shift;
		if (is_last)
			return guest_mapped(cpu, address_in_page(entry, address, shift), rights);
	}
}

void *guest_linear(const struct vcpu *cpu, uint64_t address, uint64_t size, uint64_t rights)
{
	unsigned page_shift;

	if (address % PAGE_SIZE + size > PAGE_SIZE)
		return NULL;
	return cpu->vmcb->cr0 & CR0_PG ? walk(cpu, address, rights, &page_shift)
				       : guest_mapped(cpu, address, rights);
}

unsigned guest_page_shift(const struct vcpu *cpu, uint64_t address)
{
	unsigned shift;

	return (cpu->vmcb->cr0 & CR0_PG) && walk(cpu, address, 0, &shift) ? shift : PAGE_SHIFT;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static bool find_below(const struct vcpu *cpu, uint64_t entry, unsigned shift, const void *page,
		       uint64_t *address)
{
	const uint64_t *table = guest_mapped(cpu, entry & PTE_ADDRESS, 0);

	if (shift == PAGE_SHIFT || !table)
		return table == page;
	if (entry & PTE_LARGE)
		return false;
	shift -= TABLE_BITS;
	for (uint64_t i = 0; i < TABLE_ENTRIES; i++) {
		if ((table[i] & (PTE_PRESENT | PTE_USER | PTE_NO_EXECUTE)) ==
			    (PTE_PRESENT | PTE_USER) &&
		    find_below(cpu, table[i], shift, page, address)) {
			*address |= i << shift;
			return true;
		}
	}
	return false;
}

bool guest_find_user_code(const struct vcpu *cpu, const void *page, uint64_t *address)
{
	*address = 0;
	return in_user(cpu) && (cpu->vmcb->efer & EFER_LMA) &&
	       find_below(cpu, cpu->vmcb->cr3 & PTE_ADDRESS, PAGE_SHIFT + 4 * TABLE_BITS, page,
			  address);
}

static bool copy(const struct vcpu *cpu, uint64_t address, uint64_t size, uint8_t *own, bool writes)
{
	uint8_t *at = NULL;

	for (uint64_t i = 0; i < size; i++, at++) {
		if (!at || (address + i) % PAGE_SIZE == 0)
			at = guest_linear(cpu, address + i, 1, writes ? PTE_WRITABLE : 0);
		if (!at)
			return false;
		if (writes)
			*at = own[i];
		else
			own[i] = *at;
	}
	return true;
}

bool guest_read(const struct vcpu *cpu, uint64_t address, uint64_t size, void *to)
{
	return copy(cpu, address, size, to, false);
}

bool guest_write(const struct vcpu *cpu, uint64_t address, uint64_t size, uint64_t value)
{
	return copy(cpu, address, size, (uint8_t *)&value, true);
}

bool guest_decode(const struct vcpu *cpu, uint64_t rip, struct instruction *instruction)
{
	uint64_t address = linear_rip(cpu, rip);
	const uint8_t *bytes = guest_linear(cpu, address, MAX_INSTRUCTION_LENGTH, 0);

	if (bytes)
		return decode_instruction(bytes, code_size(cpu), instruction);

	/* The instruction may end before the next page, which then need not be mapped. */
	uint8_t part[MAX_INSTRUCTION_LENGTH] = {0};

	return (guest_read(cpu, address, sizeof(part), part) || guest_linear(cpu, address, 1, 0)) &&
	       decode_instruction(part, code_size(cpu), instruction);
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
