#include "pmu/lbr.h"

#include "pmu/pmu.h"

#define NOT_KNOWN	 BRANCHES_PER_LAP
#define SILVERMONT_DEPTH 8
#define SKYLAKE_DEPTH	 32

static bool lies_in_the_work(uint64_t address)
{
	return address >= (uintptr_t)branches_start && address < (uintptr_t)branches_end;
}

static unsigned place_in_lap(struct branch branch, uint64_t kinds)
{
	for (unsigned place = 0; place < BRANCHES_PER_LAP; place++) {
		const struct known_branch *known = &branches_of_a_lap[place];

		if (known->branch.from == branch.from && known->branch.to == branch.to &&
		    kinds & BIT(known->kind))
			return place;
	}
	return NOT_KNOWN;
}

static unsigned place_after(unsigned place, uint64_t kinds)
{
	do
		place = (place + 1) % BRANCHES_PER_LAP;
	while (!(kinds & BIT(branches_of_a_lap[place].kind)));
	return place;
}

/*
 * KVM lends the records only to a guest that has its host's model. Another hypervisor may show an
 * older model, but no core before Skylake has as many entries.
 */
static bool may_be_skylake(void)
{
	uint64_t older = UARCH(CORE2) | UARCH(NEHALEM) | UARCH(SANDY_BRIDGE) | UARCH(IVY_BRIDGE) |
			 UARCH(HASWELL) | UARCH(BROADWELL);

	return runs_on(UARCH(SKYLAKE)) ||
	       (is_guest() && runs_on(older) && this_pmu()->lbr.depth == SKYLAKE_DEPTH);
}

/*
 * Skylake's cores often record the newest branch twice, which BOLT and AutoFDO work around. The
 * copy takes an entry of its own, and the entries behind it are in order.
 */
static bool begins_with_a_copy(const struct branch_stack *stack)
{
	const struct branch *newest = stack->newest_first;

	return may_be_skylake() && stack->count >= 2 && newest[0].from == newest[1].from &&
	       newest[0].to == newest[1].to;
}

void audit_branches(struct branch_audit *audit, const struct branch_stack *stack, uint64_t kinds)
{
	unsigned copies = begins_with_a_copy(stack);
	unsigned known = 0;
	unsigned newer = NOT_KNOWN;

	for (unsigned age = 0; age < stack->count; age++) {
		struct branch branch = stack->newest_first[age];

		if (!lies_in_the_work(branch.from) || !lies_in_the_work(branch.to))
			continue;

		unsigned place = place_in_lap(branch, kinds);

		if (place == NOT_KNOWN) {
			audit->wrong++;
			continue;
		}
		known++;
		audit->out_of_order +=
			newer != NOT_KNOWN && age > copies && place_after(place, kinds) != newer;
		newer = place;
	}
	audit->stacks++;
	audit->most_known = MAX(audit->most_known, known);
	audit->most_filled = MAX(audit->most_filled, known + stack->discarded);
}

const char *branch_kind_name(enum branch_kind kind)
{
	static const char *const names[BRANCH_KINDS] = {
		"conditional", "call", "indirect_call", "return", "indirect_jump", "jump"};

	return names[kind];
}

/* By an erratum the filters of Nehalem and Silvermont take calls and returns for jumps (Linux). */
uint64_t separable_branches(const struct identity *cpu, unsigned depth)
{
	if (is_one_of(cpu, UARCH(CORE2) | UARCH(BONNELL)))
		return 0;
	if (is_one_of(cpu, UARCH(NEHALEM)) || depth <= SILVERMONT_DEPTH)
		return BIT(BRANCH_CONDITIONAL);
	return ALL_BRANCHES;
}
