/* Last branch records of a loop whose taken branches are known, one of each kind. */
#include "harness/unit_check.h"
#include "pmu/lbr_sampling.h"

/*
 * KVM lends the guest the host's own records, through an event of the host's perf. While something
 * on the host has them, the guest's read as 0 and nothing tells it why. A unit that is listed must
 * work in a guest too.
 */
static void lbr_works(struct check *check)
{
	expect_unit_works_if_present(check, UNIT_LBR);
}
REQUIREMENT(lbr_works, precise, NEEDS_NOTHING, "LBR, where it is listed, records branches",
	    "SDM, Last Branch Records; APM, Last Branch Record Stack");

/* Errata let SMIs and changes of frequency disturb the records, and a host may take them away. */
static void expect_branches(struct check *check, uint64_t kinds, unsigned least)
{
	struct branch_audit audit;

	do
		audit = lbr_audit(kinds, by_effort(1, MOST_STACKS, MOST_STACKS), least);
	while (retry(check, audit.wrong || audit.out_of_order || audit.most_filled < least,
		     ATTEMPTS));
	record(check, "~stacks=%u ~branches=%u wrong=%u out_of_order=%u", audit.stacks,
	       audit.most_known, audit.wrong, audit.out_of_order);
	expect_eq(check, "branches that should not be there", audit.wrong, 0);
	expect_eq(check, "branches out of order", audit.out_of_order, 0);
	if (expect_at_least(check, "entries from the work", audit.most_filled, least) &&
	    !audit.most_known)
		inconclusive(check, "every entry is of a branch that never retired");
}

/* Leaving the work takes up to two entries: its return, and the interrupt that samples it. */
#define ENTRIES_FOR_LEAVING 2

static void lbr_order(struct check *check)
{
	unsigned depth = this_pmu()->lbr.depth;

	expect_branches(check, ALL_BRANCHES,
			MAX(depth, ENTRIES_FOR_LEAVING + 1) - ENTRIES_FOR_LEAVING);
}
REQUIREMENT(lbr_order, precise, NEEDS_UNIT(LBR),
	    "The records hold the latest taken branches, with their targets and in order",
	    "SDM, Last Branch Records; APM, Last Branch Record Stack");

static void lbr_kind_filter(struct check *check)
{
	uint64_t kinds = this_pmu()->lbr.separable;

	if (!kinds)
		skip(check, "this LBR has no filter");
	for_each_bit(kind, kinds) {
		subject(check, "kind=%s", branch_kind_name(kind));
		expect_branches(check, BIT(kind), 1);
	}
}
REQUIREMENT(lbr_kind_filter, precise, NEEDS_UNIT(LBR),
	    "The filter lets each kind of branch through alone",
	    "SDM, MSR_LBR_SELECT and IA32_LBR_CTL; APM, LastBranchStackSelect");
