/* What firmware, a hypervisor or an earlier kernel leaves in the registers. */
#include "tools/emulator/model/pmu.h"

#define FIXED_1_AND_2_IN_ALL_RINGS 0x330
#define FIXED_1_AND_2		   BITS(2, 1)
#define FIXED_1_AND_2_CONTROLS	   BITS(11, 4)
#define RECLAIM_MICROSECONDS	   30000
#define AMD_CYCLES		   0x76
#define INTEL_CYCLES		   0x3c
#define RUNNING			   (SELECT_EN | SELECT_OS | SELECT_USR)

static uint64_t firmware_counters(const struct pmu_spec *spec)
{
	return (spec->fixed_mask & FIXED_1_AND_2) == FIXED_1_AND_2 ? FIXED_1_AND_2 << FIRST_FIXED
								   : BIT(0);
}

static void start_firmware_counters(struct fault_state *self)
{
	struct pmu *pmu = self->pmu;
	uint64_t counters = firmware_counters(&pmu->spec);

	pmu->core.global_control |= counters;
	if (counters >> FIRST_FIXED)
		intel_set_fixed_control(pmu, (pmu->core.fixed_control & ~FIXED_1_AND_2_CONTROLS) |
						     FIXED_1_AND_2_IN_ALL_RINGS);
	else
		counters_select(pmu, 0,
				RUNNING | (has(&pmu->spec, HAS_AMD) ? AMD_CYCLES : INTEL_CYCLES));
}

static bool on_xeon(const struct pmu_spec *spec)
{
	static const uint8_t xeons[] = {0x2d, 0x3e, 0x3f, 0x4f, 0x55, 0x6a, 0x8f, 0xcf, 0};

	return is_intel_model(spec, xeons) && !in_a_guest(spec);
}

FAULT(firmware_owns_counters) = {
	.name = "firmware-owns-counters",
	.summary = "Counters already run at boot",
	.needs = HAS_COUNTERS,
	.typical = on_xeon,
	.on.reset = start_firmware_counters,
};

static void reclaim_counters(struct fault_state *self, const struct work *work)
{
	struct pmu *pmu = self->pmu;

	(void)work;
	if (pmu->now < self->mark)
		return;
	self->mark = pmu->now + fault_size(self, microseconds(&pmu->spec, RECLAIM_MICROSECONDS));
	start_firmware_counters(self);
	for_each_bit(index, firmware_counters(&pmu->spec))
		pmu->core.at[index].value = 0;
	counters_reprogram(pmu);
}

FAULT(firmware_reclaims_counters) = {
	.name = "firmware-reclaims-counters",
	.summary =
		"Counters run at boot, and every 30 ms the firmware zeroes and enables them again",
	.needs = HAS_COUNTERS,
	.on = {.reset = start_firmware_counters, .retired = reclaim_counters},
};

static void clear_global_control(struct fault_state *self)
{
	self->pmu->core.global_control = 0;
}

FAULT(global_ctrl_zero_at_boot) = {
	.name = "global-ctrl-zero-at-boot",
	.summary = "The global control register starts at 0",
	.needs = HAS_GLOBAL,
	.typical = in_a_guest,
	.on.reset = clear_global_control,
};

static void keep_linux_watchdog(struct fault_state *self)
{
	counters_select(self->pmu, 0, RUNNING | SELECT_INT | AMD_CYCLES);
}

FAULT(amd_pmu_survives_vm_reset) = {
	.name = "amd-pmu-survives-vm-reset",
	.summary = "Counter 0 still runs, with its interrupt enabled, from before the VM's reset",
	.hypervisor = KVM,
	.needs = HAS_AMD | HAS_COUNTERS,
	.on.reset = keep_linux_watchdog,
};
