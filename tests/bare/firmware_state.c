/* In what state did firmware leave the PMU? */
#include "arch/x86/apic.h"
#include "harness/check.h"
#include "pmu/bare/counters.h"

static void record_boot_registers(struct check *check, const struct pmu *pmu)
{
	const struct boot_state *boot = this_boot();

	record(check, "enabled=0x%lx reclaimed=0x%lx lvtpc=0x%lx", boot->enabled, boot->reclaimed,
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

/*
 * The values were saved before our first write, and nothing tells who left them. A counter that is
 * enabled at boot is usually firmware's, and Linux warns that "the BIOS has corrupted hw-PMU
 * resources". In an AMD guest it is more likely left from before a reset, which KVM does not pass
 * on to the PMU, unless something starts it again after we have stopped it. A global control of 0
 * is not the value after a reset, and a kernel that only sets EN then counts nothing.
 */
static void boot_state(struct check *check)
{
	const struct pmu *pmu = this_pmu();
	const struct boot_state *boot = this_boot();
	unsigned first = first_counter(boot->enabled);

	record_boot_registers(check, pmu);
	if (boot->enabled)
		record_finding(check,
			       is_amd() && is_guest() && !boot->reclaimed
				       ? FINDING("amd-pmu-survives-vm-reset")
				       : FINDING("firmware-owns-counters"),
			       "msr=%#x value=%#lx enabled=%#lx reclaimed=0x%lx restarted=%d",
			       is_fixed(first) ? IA32_FIXED_CTR_CTRL : select_msr(first),
			       is_fixed(first) ? boot->fixed_control : boot->selects[first],
			       boot->enabled, boot->reclaimed, boot->reclaimed != 0);
	if (pmu->caps.global.control && !boot->global_control)
		finding(check, "global-ctrl-zero-at-boot", "msr=%#x value=0x0",
			pmu->caps.global.control);
}
OBSERVATION(boot_state, core, NEEDS_COUNTERS, "The registers as firmware left them");
