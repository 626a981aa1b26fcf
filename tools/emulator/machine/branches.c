#include "tools/emulator/machine/branches.h"

#include "tools/emulator/machine/mailbox.h"
#include "tools/emulator/machine/memory.h"

#define KNOWN_PAGES 256

void branches_follow(const struct vcpu *cpu, bool user)
{
	struct trail *trail = &mailbox->trail;

	trail->flows = cpu->pmu.lbr.flows[user];
	trail->stacks_calls = cpu->pmu.lbr.stacks_calls;
	trail->length = trail->returns = 0;
}

/*
 * A shared library has another address in each process, but QEMU translates it only once. If the
 * address at that translation no longer leads to the code, the page tables are searched for it.
 */
uint64_t linear_address(const struct vcpu *cpu, struct code_address code)
{
	static uint64_t found[KNOWN_PAGES];
	uint64_t offset = code.linear % PAGE_SIZE;
	const void *page = guest_physical(code.on_host - offset - mailbox->memory_on_host);
	uint64_t *known = &found[code.on_host / PAGE_SIZE % KNOWN_PAGES];

	if (!code.on_host || guest_linear(cpu, code.linear - offset, 1, 0) == page)
		return code.linear;
	if (guest_linear(cpu, *known, 1, 0) == page || guest_find_user_code(cpu, page, known))
		return *known + offset;
	return code.linear;
}

void branches_collect(struct vcpu *cpu, bool user)
{
	struct trail *trail = &mailbox->trail;
	struct lbr *lbr = &cpu->pmu.lbr;
	uint64_t first = trail->length - least(trail->length, lbr->depth);

	trail->flows = 0;
	lbr_pop(lbr, trail->returns);
	lbr_skip(lbr, first);
	for (uint64_t i = first; i < trail->length; i++) {
		const struct trail_step *step = &trail->steps[i % TRAIL_LENGTH];

		/* Deeper calls overwrote this entry of the call stack, and returned. */
		if (step->flow == FLOW_NEXT) {
			lbr_skip(lbr, 1);
			*lbr_entry(lbr, 0) = (struct lbr_entry){0};
			continue;
		}
		lbr_record(&cpu->pmu, (struct branch){.from = linear_address(cpu, step->from),
						      .to = linear_address(cpu, step->to),
						      .clock = clock_of(cpu) + step->instructions,
						      .flow = step->flow,
						      .mispredicted = step->mispredicted,
						      .from_user = user,
						      .to_user = user});
	}
}
