/* What branch records do on healthy silicon, and how they break. */
#include "tools/emulator/model/pmu.h"

#define BRANCHES_PER_STRAY 12
#define BRANCHES_PER_LOSS  3
#define PMIS_PER_COPY	   4
#define SLOW_MSR_TICKS	   1000000

#define SELECT_RINGS BITS(1, 0)
#define SELECT_FLOWS BITS(8, 2)
#define CTL_RINGS    BITS(2, 1)
#define CTL_FLOWS    BITS(22, 16)

/* Zen also records branches that never retire, and by erratum 1452 some that never were. */
static void add_stray_entry(struct fault_state *self, struct branch *branch)
{
	if (!fault_every(self, BRANCHES_PER_STRAY))
		return;

	bool is_bogus = fault_random(self, 0, 3) == 0;

	lbr_push(self->pmu, &(struct branch){.from = branch->from,
					     .to = branch->from + 1,
					     .on_wrong_path = !is_bogus,
					     .is_bogus = is_bogus});
}

FAULT(lbr_stray_entries) = {
	.needs = HAS_LBR | HAS_AMD,
	.typical = on_any_cpu,
	.on.branch = add_stray_entry,
};

/* Recordings show a doubled entry only at the top of a stack that a counter's PMI froze. */
static void copy_newest_entry(struct fault_state *self, struct overflow *overflow)
{
	struct lbr *lbr = &self->pmu->lbr;

	if (!overflow->interrupts || !lbr->recording ||
	    !(self->pmu->core.debugctl & DEBUGCTL_FREEZE_LBRS_ON_PMI) ||
	    !fault_every(self, PMIS_PER_COPY))
		return;
	lbr_skip(lbr, 1);
	*lbr_entry(lbr, 0) = *lbr_entry(lbr, 1);
}

static bool on_skylake(const struct pmu_spec *spec)
{
	static const uint8_t skylakes[] = {0x4e, 0x55, 0x5e, 0x8e, 0x9e, 0xa5, 0xa6, 0};

	return is_intel_model(spec, skylakes);
}

FAULT(skylake_lbr_top_twice) = {
	.name = "skylake-lbr-top-twice",
	.summary =
		"Every 4th PMI that freezes the branch records leaves the newest one there twice",
	.needs = HAS_LBR | HAS_INTEL,
	.typical = on_skylake,
	.on.overflow = copy_newest_entry,
};

static void drop_every_branch(struct fault_state *self, struct branch *branch)
{
	(void)self;
	branch->dropped = true;
}

FAULT(lbr_not_recorded) = {
	.name = "lbr-not-recorded",
	.summary = "LBR is listed and can be turned on, but records no branch",
	.needs = HAS_LBR,
	.on.branch = drop_every_branch,
};

static void drop_some_branches(struct fault_state *self, struct branch *branch)
{
	branch->dropped |= fault_every(self, BRANCHES_PER_LOSS);
}

FAULT(lbr_drops_branches) = {
	.name = "lbr-drops-branches",
	.summary = "Every 3rd taken branch is missing from the records",
	.needs = HAS_LBR,
	.on.branch = drop_some_branches,
};

static void open_filter(struct access *access, uint64_t in_select, uint64_t in_ctl)
{
	if (!access->write || access->reg != REG_LBR_CONTROL)
		return;
	if (access->index == LBR_SELECT)
		access->value &= ~in_select;
	else if (access->index == LBR_CTL)
		access->value |= in_ctl;
}

static void record_both_rings(struct fault_state *self, struct access *access)
{
	(void)self;
	open_filter(access, SELECT_RINGS, CTL_RINGS);
}

FAULT(lbr_ring_filter_ignored) = {
	.name = "lbr-ring-filter-ignored",
	.summary = "Branches of both rings are recorded, whatever the filter says",
	.needs = HAS_LBR,
	.on.before_access = record_both_rings,
};

/* Nehalem's and Westmere's threads share LBR_SELECT. Only its ring bits are shared here. */
static uint64_t shared_rings_left_out;

static void write_shared_select(struct fault_state *self, struct access *access)
{
	if (access->write && access->reg == REG_LBR_CONTROL && access->index == LBR_SELECT) {
		shared_rings_left_out = access->value & SELECT_RINGS;
		self->mark = true;
	}
	record_both_rings(self, access);
}

static void apply_shared_select(struct fault_state *self, struct branch *branch)
{
	(void)self;
	branch->dropped |= (shared_rings_left_out & BIT(branch->to_user)) != 0;
}

/* Emulated CPUs take turns, so another CPU's write comes between only if this CPU is slow. */
static void slow_down(struct fault_state *self, enum trapped kind, struct work *work)
{
	if (kind == TRAPPED_MSR && self->mark)
		work->of[EVENT_TICKS] += SLOW_MSR_TICKS;
	self->mark = false;
}

FAULT(lbr_filter_shared) = {
	.name = "lbr-filter-shared",
	.summary = "All CPUs have one filter of rings, as a core's threads do up to Westmere",
	.needs = HAS_LBR | HAS_INTEL | HAS_SECOND_CPU,
	.on = {.before_access = write_shared_select,
	       .branch = apply_shared_select,
	       .trapped = slow_down},
};

static void record_all_kinds(struct fault_state *self, struct access *access)
{
	(void)self;
	open_filter(access, SELECT_FLOWS, CTL_FLOWS);
}

FAULT(lbr_kind_filter_ignored) = {
	.name = "lbr-kind-filter-ignored",
	.summary = "Branches of all kinds are recorded, whatever the filter says",
	.needs = HAS_LBR,
	.on.before_access = record_all_kinds,
};

static void never_freeze(struct fault_state *self)
{
	self->pmu->spec.lbr_freezes = false;
}

FAULT(lbr_never_freezes) = {
	.name = "lbr-never-freezes",
	.summary = "A PMI does not freeze the branch records, so its handler overwrites them",
	.needs = HAS_LBR,
	.on.reset = never_freeze,
};
