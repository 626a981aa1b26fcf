#include "pmu/units.h"

#include "lib/format.h"
#include "pmu/pmu.h"

static const struct {
	const char *name;
	void (*probe)(struct unit *unit);
} units[UNIT_KINDS] = {
	[UNIT_CORE] = {"core", probe_core},
	[UNIT_FIXED] = {"fixed", probe_fixed},
	[UNIT_IBS_OP] = {"ibs_op", probe_ibs_op},
	[UNIT_IBS_FETCH] = {"ibs_fetch", probe_ibs_fetch},
	[UNIT_DF] = {"df", probe_df},
	[UNIT_L3] = {"l3", probe_l3},
	[UNIT_UMC] = {"umc", probe_umc},
	[UNIT_IOMMU] = {"iommu", probe_iommu},
	[UNIT_MSR] = {"msr", probe_msr},
	[UNIT_POWER] = {"power", probe_power},
};

const char *unit_name(enum unit_kind kind)
{
	return units[kind].name;
}

const char *unit_state_name(enum unit_state state)
{
	static const char *const names[] = {"absent", "unsupported",  "faulting",
					    "stuck",  "no_interrupt", "working"};

	return names[state];
}

void unit_conclude(struct unit *unit, enum unit_state state, const char *reason, ...)
{
	unit->state = state;
	FORMAT_ARGUMENTS(unit->reason, reason);
}

bool unit_faulted(struct unit *unit)
{
	const struct msr_fault *fault = &this_pmu()->fault;

	if (!fault->msr)
		return false;
	unit_conclude(unit, UNIT_FAULTING, "%s MSR %#x faults",
		      fault->writing ? "writing" : "reading", fault->msr);
	format(unit->evidence, sizeof(unit->evidence), "msr=%#x value=%#lx", fault->msr,
	       fault->value);
	return true;
}

void unit_probe(enum unit_kind kind)
{
	struct pmu *pmu = this_pmu();
	struct unit *unit = &pmu->units[kind];

	pmu_forget_fault();
	unit->state = UNIT_WORKING;
	units[kind].probe(unit);

	/* Hypervisors pass on the host's CPUID bits for units that none of them virtualises. */
	if (kind > UNIT_FIXED && pmu->cpu.is_guest &&
	    (unit->state == UNIT_FAULTING || unit->state == UNIT_STUCK))
		unit_conclude(unit, UNIT_ABSENT, "the hypervisor does not provide it");
}
