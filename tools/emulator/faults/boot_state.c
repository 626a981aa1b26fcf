/* What firmware, a hypervisor or an earlier kernel leaves in the registers. */
#include "tools/emulator/model/pmu.h"

#define FIXED_1_AND_2_IN_ALL_RINGS 0x330
#define FIXED_1_AND_2		   BITS(2, 1)
#define AMD_CYCLES		   0x76
#define INTEL_CYCLES		   0x3c
#define RUNNING			   (SELECT_EN | SELECT_OS | SELECT_USR)

static void start_firmware_counters(struct fault_state *self)
{
	struct pmu *pmu = self->pmu;

	if ((pmu->spec.fixed_mask & FIXED_1_AND_2) == FIXED_1_AND_2) {
		intel_set_fixed_control(pmu, FIXED_1_AND_2_IN_ALL_RINGS);
		pmu->core.global_control |= FIXED_1_AND_2 << FIRST_FIXED;
	} else {
		counters_select(pmu, 0,
				RUNNING | (has(&pmu->spec, HAS_AMD) ? AMD_CYCLES : INTEL_CYCLES));
	}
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
