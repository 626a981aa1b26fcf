#include "pmu/errata.h"

#define MAX_MODEL_RANGES 9

struct models {
	enum vendor vendor;
	uint8_t family, first, last;
};

/* clang-format off */
#define INTEL(model)		  {VENDOR_INTEL, 6, model, model}
#define AMD(family, first, last)  {VENDOR_AMD, family, first, last}
#define AMD_FAMILY(family)	  AMD(family, 0x00, 0xff)
#define ZEN1			  AMD(0x17, 0x00, 0x2f), AMD_FAMILY(0x18)

static const struct {
	const char *name;
	struct models models[MAX_MODEL_RANGES];
} errata[] = {
	/* Linux, intel_pmu_nhm_workaround(). */
	[ERRATUM_NEHALEM_RESET] = {"Intel errata AAK100, AAP53 and BD53",
		{INTEL(0x1a), INTEL(0x1e), INTEL(0x1f), INTEL(0x2e), INTEL(0x25), INTEL(0x2c),
		 INTEL(0x2f)}},
	/* kvm-unit-tests, lib/x86/pmu.c. */
	[ERRATUM_IRET_OVERCOUNT] = {"Intel erratum SRF7",
		{INTEL(0x4d), INTEL(0x5f), INTEL(0x86), INTEL(0xaf), INTEL(0xdd)}},
	/* Linux, zxc_pmu_ack_status(). */
	[ERRATUM_STATUS_CLEARS_ONLY_ENABLED] = {"Zhaoxin ZXC", {{VENDOR_ZHAOXIN, 6, 0x00, 0xff}}},
	[ERRATUM_PMI_LOST_WITH_TWO_COUNTERS] = {"AMD erratum 1023", {ZEN1}},
	[ERRATUM_RETIRED_OVERCOUNT] = {"AMD errata 990, 1291 and 1292",
		{AMD_FAMILY(0x17), AMD_FAMILY(0x18), AMD(0x19, 0x00, 0x0f), AMD(0x19, 0x20, 0x5f)}},
	/* Linux, kernel/cpu/amd.c. */
	[ERRATUM_C1E_STOPS_TIMER] = {"AMD erratum 400",
		{AMD_FAMILY(0x0f), AMD_FAMILY(0x10), AMD_FAMILY(0x11)}},
	[ERRATUM_IRPERF] = {"AMD erratum 1054", {AMD(0x17, 0x00, 0x2f)}},
	/* Linux commit 599522d9d2e1. */
	[ERRATUM_RESERVED_STATUS] = {"early Zen 4 microcode",
		{AMD(0x19, 0x10, 0x1f), AMD(0x19, 0x60, 0xaf)}},
	[ERRATUM_IBS_STOP] = {"AMD erratum 420", {AMD_FAMILY(0x10)}},
	[ERRATUM_IBS_BRANCH_TARGET] = {"AMD erratum 717", {AMD(0x15, 0x00, 0x0f)}},
	[ERRATUM_IBS_VALID_LOST] = {"AMD erratum 1215",
		{AMD(0x17, 0x30, 0x3f), AMD(0x17, 0x60, 0x7f), AMD(0x17, 0x90, 0x9f)}},
	/* Linux commit 26db2e0c51fe lists one range of Zen 3; the others share its core. */
	[ERRATUM_IBS_FETCH_ZERO] = {"AMD erratum 1197", {AMD(0x19, 0x00, 0x0f)}},
	[ERRATUM_IBS_FETCH_ZERO_UNLISTED] = {"Zen 3", {AMD(0x19, 0x20, 0x5f)}},
};
/* clang-format on */

const char *erratum_of(const struct identity *cpu, enum erratum erratum)
{
	for (size_t i = 0; i < MAX_MODEL_RANGES; i++) {
		const struct models *models = &errata[erratum].models[i];

		if (models->family && models->vendor == cpu->vendor &&
		    models->family == cpu->family && models->first <= cpu->model &&
		    cpu->model <= models->last)
			return errata[erratum].name;
	}
	return NULL;
}
