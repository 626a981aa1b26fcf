#include "tools/emulator/machine/flaws.h"

#include "tools/emulator/machine/exits.h"
#include "tools/emulator/machine/host.h"
#include "tools/emulator/machine/interrupts.h"
#include "tools/emulator/machine/mailbox.h"
#include "tools/emulator/machine/memory.h"
#include "tools/emulator/machine/tally.h"
#include "tools/emulator/machine/world.h"

#define XSETBV_LENGTH 3

static uint32_t xcr0_at_entry;

/*
 * QEMU 7.2 runs an XSETBV that should exit, so a hypervisor would never learn its guest's XCR0. The
 * plugin ends the run right behind it instead, where it can be undone and made into that exit.
 */
void flaws_before_nested_run(void)
{
	mailbox->stops_after_xsetbv = mailbox->needs_xsetbv_hook;
	if (mailbox->stops_after_xsetbv)
		xcr0_at_entry = host_xcr0();
}

void flaws_after_nested_run(struct vcpu *cpu, struct work *work)
{
	struct vmcb *vmcb = cpu->vmcb;
	struct instruction last;

	if (!mailbox->stops_after_xsetbv)
		return;
	mailbox->stops_after_xsetbv = false;
	if (host_xcr0() == xcr0_at_entry || !(vmcb->intercepts & INTERCEPT(EXIT_XSETBV)) ||
	    !guest_decode(cpu, vmcb->rip - XSETBV_LENGTH, &last) || !is_xsetbv(&last))
		return;
	host_set_xcr0(xcr0_at_entry);
	vmcb->rip -= XSETBV_LENGTH;
	vmcb->exit_code = EXIT_XSETBV;
	work->of[EVENT_INSTRUCTIONS]--;
}

#define OPCODE_GROUP_9	(MAP_0F + 0xc7)
#define GROUP_9_CMPXCHG 1
#define OPCODE_CMPXCHG	(MAP_0F + 0xb1)

static uint8_t *opcode_byte(const struct vcpu *cpu)
{
	for (uint64_t rip = cpu->vmcb->rip;; rip++) {
		uint8_t *byte = guest_linear(cpu, linear_rip(cpu, rip), 1, 0);

		if (*byte == (uint8_t)OPCODE_GROUP_9)
			return byte;
	}
}

/* The callers have checked the page's rights, which in ring 0 need not include PTE_WRITABLE. */
static void store(const struct vcpu *cpu, uint64_t address, uint64_t size, uint64_t value)
{
	uint8_t *at = NULL;

	for (uint64_t i = 0; i < size; i++, at++) {
		if (!at || (address + i) % PAGE_SIZE == 0)
			at = guest_linear(cpu, address + i, 1, 0);
		if (at)
			*at = value >> 8 * i;
	}
}

/*
 * Lets QEMU try a plain CMPXCHG of the operand's lower half, which either marks the page dirty or
 * raises the right page fault. The guest then runs the original instruction again.
 */
static void try_operand(struct vcpu *cpu, uint64_t address, uint64_t half)
{
	struct vmcb *vmcb = cpu->vmcb;
	uint64_t rip = vmcb->rip, rflags = vmcb->rflags, rax = cpu->gprs[RAX];
	uint8_t *opcode = opcode_byte(cpu);

	*opcode = (uint8_t)OPCODE_CMPXCHG;
	vmcb->intercept_exceptions = UINT32_MAX;
	vmcb->rflags &= ~RFLAGS_TF;
	tally_work(cpu, in_user(cpu), world_run(cpu, 1));
	*opcode = (uint8_t)OPCODE_GROUP_9;
	if (vmcb->rip != rip)
		store(cpu, address, half, cpu->gprs[RAX]);
	vmcb->rip = rip;
	vmcb->rflags = rflags;
	cpu->gprs[RAX] = rax;
	handle_exit(cpu);
}

/*
 * Before QEMU 8.0, CMPXCHG8B and CMPXCHG16B can leave an operand of an earlier instruction in
 * RFLAGS. The host tool takes them away from such a QEMU's CPU (emulation/machine/plugin.py), so
 * that they trap.
 */
bool emulate_compare_exchange(struct vcpu *cpu, const struct instruction *instruction)
{
	if (instruction->opcode != OPCODE_GROUP_9 || !instruction->has_memory ||
	    instruction->reg % 8 != GROUP_9_CMPXCHG || instruction->vex)
		return false;

	uint64_t half = most(instruction->operand_size, sizeof(uint32_t)),
		 mask = low_bits(8 * half);
	uint64_t address = operand_address(cpu, instruction), low = 0, high = 0, *gprs = cpu->gprs;
	uint64_t rights = PTE_DIRTY | (in_user(cpu)		 ? PTE_WRITABLE | PTE_USER
				       : cpu->vmcb->cr0 & CR0_WP ? PTE_WRITABLE
								 : 0);

	if (!in_long_mode(cpu) && instruction->segment == SEGMENT_FLAT)
		address = (uint32_t)(address + cpu->vmcb->ds.base);
	if (half == sizeof(uint64_t) && address % (2 * half)) {
		deliver_exception(cpu, VECTOR_GP, 0);
		return true;
	}
	if (!guest_linear(cpu, address, 1, rights)) {
		try_operand(cpu, address, half);
		return true;
	}
	if (!guest_linear(cpu, address + 2 * half - 1, 1, rights & ~PTE_DIRTY)) {
		deliver_page_fault(cpu, (address + 2 * half - 1) / PAGE_SIZE * PAGE_SIZE,
				   PAGE_FAULT_WRITE | (rights & PTE_USER));
		return true;
	}
	guest_read(cpu, address, half, &low);
	guest_read(cpu, address + half, half, &high);

	bool equal = low == (gprs[RAX] & mask) && high == (gprs[RDX] & mask);

	if (equal) {
		store(cpu, address, half, gprs[RBX]);
		store(cpu, address + half, half, gprs[RCX]);
	} else {
		gprs[RAX] = low;
		gprs[RDX] = high;
	}
	cpu->vmcb->rflags = with_field(cpu->vmcb->rflags, RFLAGS_ZF, equal);
	vcpu_complete_access(cpu, instruction, COST_PLAIN, DETAIL_LOAD_STORES);
	return true;
}
