#include "tools/emulator/machine/tagging.h"

#include "tools/emulator/machine/memory.h"
#include "tools/emulator/x86/operands.h"

#define CACHE_LINE 64
/* The longest is a CLFLUSH with a 32-bit displacement, followed by a fence. */
#define LONGEST_FLUSH 12

static uint64_t physical(const struct vcpu *cpu, uint64_t address)
{
	const void *pointer = guest_linear(cpu, address, 1, 0);

	return pointer ? guest_physical_address(pointer) : 0;
}

static void describe_branch(struct vcpu *cpu, const struct instruction *instruction,
			    struct tagged *op)
{
	enum flow flow = instruction->flow;

	if (flow == FLOW_NEXT || flow == FLOW_REPEAT)
		return;
	op->branches = true;
	op->returns = flow == FLOW_RETURN;
	op->taken = flow != FLOW_CONDITIONAL ||
		    branch_is_taken(instruction, cpu->vmcb->rflags, cpu->gprs[RCX]);
	if (!op->taken)
		op->target = op->rip + op->length;
	else if (flow != FLOW_FAR)
		branch_target(cpu, instruction, &op->target);
}

/*
 * Whether the load comes right after a flush of its line. Without simulated caches, that is the
 * only sign of a miss.
 */
static bool follows_its_flush(struct vcpu *cpu, const struct tagged *load)
{
	for (uint64_t start = load->rip - LONGEST_FLUSH; start < load->rip; start++) {
		struct instruction flush, fence;

		if (!guest_decode(cpu, start, &flush) || !is_flush(&flush) ||
		    operand_address(cpu, &flush) / CACHE_LINE != load->data / CACHE_LINE)
			continue;

		uint64_t next = start + flush.length;

		if (guest_decode(cpu, next, &fence) && is_fence(&fence))
			next += fence.length;
		if (next == load->rip)
			return true;
	}
	return false;
}

static void describe_data(struct vcpu *cpu, const struct instruction *instruction,
			  struct tagged *op)
{
	unsigned use = memory_use(instruction);

	if (!use)
		return;
	op->loads = use & USE_LOAD;
	op->stores = use & USE_STORE;
	op->locked = instruction->locked;
	if (use & USE_STACK)
		op->data = cpu->gprs[RSP] - (!op->stores ? 0 : in_long_mode(cpu) ? 8 : 4);
	else
		op->data = operand_address(cpu, instruction);
	op->physical_data = physical(cpu, op->data);
	op->has_address = guest_linear(cpu, op->data, 1, 0);
	op->width = memory_width(instruction);
	op->misses = op->loads && follows_its_flush(cpu, op);
}

void tag_next_instruction(struct vcpu *cpu)
{
	uint64_t rip = cpu->vmcb->rip;
	struct tagged op = {.rip = rip,
			    .physical_rip = physical(cpu, rip),
			    .length = 1,
			    .code_page_shift = guest_page_shift(cpu, rip)};
	struct instruction instruction;

	if (guest_decode(cpu, rip, &instruction)) {
		op.length = instruction.length;
		describe_branch(cpu, &instruction, &op);
		describe_data(cpu, &instruction, &op);
	}
	pmu_tag(&cpu->pmu, &op);
}
