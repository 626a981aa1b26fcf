/* Is there a PMU at all, and in what state did firmware leave it? */
#include "arch/x86/apic.h"
#include "harness/unit_check.h"
#include "pmu/counters.h"

/*
 * Linux's check_hw_exists() gives up on a PMU whose MSRs fault or do not read back. A machine that
 * hides its PMU breaks no manual, but must not look like one that passed.
 */
static void core_works(struct check *check)
{
	const struct pmu *pmu = this_pmu();
	const struct unit *core = &pmu->units[UNIT_CORE];

	expect_unit_works(check, UNIT_CORE);
	if (core->state == UNIT_ABSENT && is_guest() && !is_amd())
		finding(check, "named-model-hides-pmu", "hypervisor=%s version=0",
			pmu->cpu.hypervisor);
	if (core->state == UNIT_STUCK)
		finding(check, "counters-read-zero", "%s", core->evidence);
	if (core->state == UNIT_FAULTING)
		finding(check, "advertised-pmu-faults", "%s", core->evidence);
}
REQUIREMENT(core_works, core, RUNS_ALWAYS, "The core counters count and interrupt",
	    "Linux, check_hw_exists()");

/* SDM: from version 2 on, the fixed counters that CPUID lists count and can raise a PMI. */
static void fixed_works(struct check *check)
{
	expect_unit_works_if_present(check, UNIT_FIXED);
}
REQUIREMENT(fixed_works, core, NEEDS_PMI, "The fixed counters count and interrupt",
	    "SDM, Architectural Performance Monitoring Version 2");

static void record_boot_registers(struct check *check, const struct pmu *pmu)
{
	const struct boot_state *boot = &pmu->boot;

	record(check, "enabled=0x%lx reclaimed=0x%lx lvtpc=0x%lx", boot->enabled, pmu->reclaimed,
	       apic_boot_lvtpc() & ~LVT_PENDING);
	if (pmu->caps.global.control)
		record(check, "register=global control=0x%lx ~status=0x%lx", boot->global_control,
		       boot->global_status);
	if (pmu->caps.fixed_count)
		record(check, "register=fixed_control value=0x%lx", boot->fixed_control);
	if (pmu->caps.interface == INTERFACE_INTEL)
		record(check, "register=misc_enable perfmon_available=%d",
		       (boot->misc_enable & MISC_ENABLE_PERFMON) != 0);
	for_each_bit(counter, pmu->caps.counters & GENERAL_COUNTERS) {
		if (boot->selects[counter])
			record(check, "register=select counter=%s value=0x%lx",
			       counter_name(counter), boot->selects[counter]);
	}
}

/* The values were saved before the first write. Nothing tells who left them. */
static void boot_state(struct check *check)
{
	const struct pmu *pmu = this_pmu();
	const struct boot_state *boot = &pmu->boot;
	unsigned first = first_counter(boot->enabled);

	record_boot_registers(check, pmu);
	if (boot->enabled)
		finding(check,
			is_amd() && is_guest() ? "amd-pmu-survives-vm-reset"
					       : "firmware-owns-counters",
			"msr=%#x value=%#lx enabled=%#lx reclaimed=0x%lx",
			is_fixed(first) ? IA32_FIXED_CTR_CTRL : select_msr(first),
			is_fixed(first) ? boot->fixed_control : boot->selects[first], boot->enabled,
			pmu->reclaimed);
	if (pmu->caps.global.control && !boot->global_control)
		finding(check, "global-ctrl-zero-at-boot", "msr=%#x value=0x0",
			pmu->caps.global.control);
}
OBSERVATION(boot_state, core, NEEDS_COUNTERS, "The registers as firmware left them");
