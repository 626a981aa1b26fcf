/* These checks cover the units beside the core. Each judges what the unit's probe measured. */
#include "harness/unit_check.h"

/* Linux drives four or more such counters. The events of a desktop's fabric are not published. */
static void df_works(struct check *check)
{
	expect_unit_works_if_present(check, UNIT_DF);
}
REQUIREMENT(df_works, units, NEEDS_NOTHING,
	    "The data fabric's or northbridge's counters can be programmed and read",
	    "Linux, events/amd/uncore.c");

/* Linux offers these as amd_l3, or amd_l2 on family 16h; reading flushed lines must move them. */
static void l3_works(struct check *check)
{
	expect_unit_works_if_present(check, UNIT_L3);
}
REQUIREMENT(l3_works, units, NEEDS_NOTHING, "The last-level cache's counters count its lookups",
	    "Linux, events/amd/uncore.c");

/* Linux offers these as amd_umc; a controller that is reading memory has a running clock. */
static void umc_works(struct check *check)
{
	expect_unit_works_if_present(check, UNIT_UMC);
}
REQUIREMENT(umc_works, units, NEEDS_NOTHING, "The memory controllers' counters count their clocks",
	    "Linux, events/amd/uncore.c");

/*
 * Only devices can move these counts, so they are written and read back. Linux made that test until
 * healthy Ryzen APUs failed it, and no manual says how soon a counter has its power.
 */
static void iommu_works(struct check *check)
{
	const struct unit *unit = &this_pmu()->units[UNIT_IOMMU];

	if (unit->left_to_another) {
		stand_by(check);
		return;
	}
	if (unit->state == UNIT_WORKING || unit->undecided)
		record(check, "unit=iommu state=%s %s", unit_state_name(unit->state),
		       unit->evidence);
	if (unit->undecided)
		inconclusive(check, "%s", unit->reason);
	else if (unit->state != UNIT_WORKING)
		skip(check, "%s", unit->reason);
}
OBSERVATION(iommu_works, units, NEEDS_NOTHING, "Whether the IOMMU's counters hold what is written");

/* SDM and APM: APERF and MPERF count while the core is in C0. */
static void msr_works(struct check *check)
{
	expect_unit_works_if_present(check, UNIT_MSR);
}
REQUIREMENT(msr_works, units, NEEDS_NOTHING, "APERF, MPERF and IRPERF advance while the core works",
	    "SDM, P-State Hardware Coordination; Linux, events/msr.c");

/* Linux's power PMU reports the growth of these registers. */
static void power_works(struct check *check)
{
	expect_unit_works_if_present(check, UNIT_POWER);
}
REQUIREMENT(power_works, units, NEEDS_NOTHING, "The RAPL energy counters advance",
	    "Linux, events/rapl.c");
