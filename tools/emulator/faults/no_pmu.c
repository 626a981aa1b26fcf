/* Three ways in which a hypervisor gives no PMU. */
#include "tools/emulator/model/pmu.h"

#define LEAF_FEATURES	      0x1
#define LEAF_PERFMON	      0xa
#define LEAF_PERFMON_EXTENDED 0x23
#define FEATURE_PDCM	      BIT(15)

static void hide_leaves(struct fault_state *self, uint32_t leaf, struct cpuid_values *values)
{
	(void)self;
	if (leaf == LEAF_FEATURES)
		values->ecx &= ~FEATURE_PDCM;
	if (leaf == LEAF_PERFMON || leaf == LEAF_PERFMON_EXTENDED)
		*values = (struct cpuid_values){0};
}

static void refuse(struct fault_state *self, struct access *access)
{
	(void)self;
	if (is_core_register(access) || access->reg == REG_CAPABILITIES)
		access->result = ACCESS_FAULTS;
}

FAULT(named_model_hides_pmu) = {
	.name = "named-model-hides-pmu",
	.summary =
		"CPUID leaf 0xA is zero and the PMU's MSRs are absent, as with QEMU's named models",
	.hypervisor = KVM,
	.needs = HAS_INTEL,
	.on = {.cpuid = hide_leaves, .before_access = refuse},
};

FAULT(advertised_pmu_faults) = {
	.name = "advertised-pmu-faults",
	.summary = "CPUID promises a PMU, but its MSRs and RDPMC raise #GP",
	.needs = HAS_COUNTERS,
	.on.before_access = refuse,
};

static void read_zero(struct fault_state *self, struct access *access)
{
	(void)self;
	if (!is_core_register(access))
		return;
	access->value = 0;
	access->result = ACCESS_DONE;
}

FAULT(counters_read_zero) = {
	.name = "counters-read-zero",
	.summary = "The PMU's MSRs read 0 and drop writes, and nothing faults",
	.needs = HAS_COUNTERS,
	.on.before_access = read_zero,
};
