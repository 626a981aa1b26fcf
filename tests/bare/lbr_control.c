/* What keeps a kernel's own branches out of the records: the ring filter, and freezing. */
#include "harness/unit_check.h"
#include "pmu/bare/counters.h"
#include "pmu/bare/lbr_stack.h"
#include "pmu/bare/trial.h"
#include "pmu/lbr_sampling.h"

static struct branch_audit audit_ring(uint64_t recorded_ring, uint64_t ring, unsigned most_stacks)
{
	struct branch_audit audit = {0};
	struct branch_stack stack;

	while (audit.stacks < most_stacks && !audit.most_known) {
		lbr_record_work((struct lbr_setup){ALL_BRANCHES, recorded_ring, false}, ring,
				&stack);
		audit_branches(&audit, &stack, ALL_BRANCHES);
	}
	return audit;
}

/* AMD's records may fill with branches of a wrong path, which push the work's out. */
static void expect_some_branch(struct check *check, const char *what, struct branch_audit audit)
{
	if (!audit.most_known && audit.most_filled > this_pmu()->lbr.depth / 2)
		inconclusive(check, "the entries are of branches that never retired");
	else
		expect_at_least(check, what, audit.most_known, 1);
}

/*
 * Up to Westmere a core's two threads share the filter (Linux, intel_pmu_cpu_starting()), so all
 * CPUs change it together.
 */
static bool may_change_filter(struct check *check)
{
	return !runs_on(UARCH(NEHALEM)) || meet_other_cpus(check);
}

static void expect_ring_left_out(struct check *check, uint64_t ring)
{
	if (!may_change_filter(check))
		return;

	struct branch_audit asked_for = audit_ring(ring, ring, MOST_STACKS);
	unsigned stacks = by_effort(2, MOST_STACKS, MOST_STACKS);
	unsigned left_out;

	if (!may_change_filter(check))
		return;
	do
		left_out = audit_ring(BOTH_RINGS & ~ring, ring, stacks).most_known;
	while (retry(check, left_out, ATTEMPTS));
	subject(check, "ring=%d", ring == RING3 ? 3 : 0);
	record(check, "~asked_for=%u left_out=%u", asked_for.most_known, left_out);
	expect_some_branch(check, "branches of the ring that is recorded", asked_for);
	expect_eq(check, "branches of the ring that is left out", left_out, 0);
}

static void lbr_ring_filter(struct check *check)
{
	if (!this_pmu()->lbr.separable) {
		skip(check, "this LBR has no filter");
		return;
	}
	expect_ring_left_out(check, RING0);
	expect_ring_left_out(check, RING3);
}
REQUIREMENT(lbr_ring_filter, precise, NEEDS_UNIT(LBR),
	    "Only branches of the rings that were asked for are recorded",
	    "SDM, MSR_LBR_SELECT and IA32_LBR_CTL; APM, LastBranchStackSelect");

/* The work goes on for far longer than any skid, and ends before a second period does. */
#define PERIOD 0x10000
#define LAPS   (PERIOD * 3 / 2 / BRANCHES_LAP_INSTRUCTIONS)

static void audit_in_handler(struct trial *trial)
{
	struct branch_stack stack;

	/* Unless the records are frozen, this pushes the work's branches out of them. */
	work_loop(UINT64_C(2) * MAX_BRANCHES, 0);
	/* Linux's handler stops the counters first. KVM must not take the records back then. */
	counters_stop();
	lbr_read(&stack);
	audit_branches(trial->context, &stack, ALL_BRANCHES);
}

static struct branch_audit audit_at_pmi(bool freezes)
{
	struct branch_audit audit = {0};
	struct trial trial = instruction_trial(PERIOD);

	trial.on_entry = audit_in_handler;
	trial.context = &audit;
	trial.cap = 1;
	trial_arm(&trial, EVENT_INSTRUCTIONS, RING3);
	trial_open(&trial);
	lbr_start((struct lbr_setup){ALL_BRANCHES, BOTH_RINGS, freezes});
	counters_run(trial.counters, RING3, work_branches, LAPS, 0);
	lbr_stop();
	trial_close();
	return audit;
}

/* The control shows that the handler does overwrite records that are not frozen. */
static void lbr_freeze(struct check *check)
{
	struct branch_audit frozen;

	if (!this_pmu()->lbr.freezes) {
		skip(check, "this LBR cannot freeze");
		return;
	}

	struct branch_audit control = audit_at_pmi(false);

	do
		frozen = audit_at_pmi(true);
	while (retry(check, !frozen.most_known, ATTEMPTS));
	record(check, "~frozen=%u not_frozen=%u", frozen.most_known, control.most_known);
	if (!frozen.stacks)
		inconclusive(check, "no PMI came");
	else if (control.most_known)
		inconclusive(check, "the handler's branches are not recorded");
	else
		expect_some_branch(check, "the work's branches in the handler", frozen);
}
REQUIREMENT(lbr_freeze, precise, NEEDS_UNIT(LBR) | NEEDS_SAMPLING,
	    "A PMI freezes the records, if DEBUGCTL asks for that",
	    "SDM and APM, Freeze LBRs on PMI");
