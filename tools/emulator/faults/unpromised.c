/* Where a manual is silent, these do the least that hardware may. No check may fail on them. */
#include "tools/emulator/model/pmu.h"

/*
 * Leaf 0xA lists none of these on any CPU, and the SDM's figure of IA32_PERF_GLOBAL_INUSE has only
 * three fixed counters.
 */
#define COUNTERS_BEYOND_LEAF_A (BITS(31, 8) | BITS(47, 35))
#define LATEST_VERSION	       6

static void hide_later_counters(struct fault_state *self, struct access *access)
{
	(void)self;
	if (access->reg == REG_INUSE)
		access->value &= ~COUNTERS_BEYOND_LEAF_A;
}

static bool on_built_cpu(const struct pmu_spec *spec)
{
	return spec->version <= LATEST_VERSION;
}

FAULT(in_use_omits_later_counters) = {
	.needs = HAS_INUSE,
	.typical = on_built_cpu,
	.on.after_access = hide_later_counters,
};

static void set_status_only_with_int(struct fault_state *self, struct overflow *overflow)
{
	(void)self;
	overflow->sets_status &= overflow->interrupts;
}

FAULT(amd_status_needs_int) = {
	.name = "amd-status-needs-int",
	.summary = "An overflow sets its bit in PerfCntrGlobalStatus only if it interrupts",
	.needs = HAS_AMD | HAS_GLOBAL,
	.on.overflow = set_status_only_with_int,
};

static void refuse_empty_period(struct fault_state *self, struct access *access)
{
	(void)self;
	if (access->reg == REG_IBS_CONTROL && access->write && access->index == IBS_OP &&
	    (access->value & IBS_OP_EN) && !(access->value & (IBS_MAX_COUNT | IBS_OP_MAX_HIGH)))
		access->result = ACCESS_FAULTS;
}

/* Only erratum 420 asks for this write. On Zen, a count below 9 is reserved. */
FAULT(ibs_refuses_empty_period) = {
	.name = "ibs-refuses-empty-period",
	.summary = "Enabling op sampling with a period of 0 raises #GP",
	.needs = HAS_IBS | HAS_ZEN,
	.on.before_access = refuse_empty_period,
};
