/* Interrupts that are not the PMU's, and that a user would blame on it. */
#include "arch/x86/apic.h"
#include "arch/x86/interrupts.h"
#include "arch/x86/io.h"
#include "arch/x86/time.h"
#include "harness/check.h"
#include "pmu/bare/counters.h"

/* The chipset's NMI gate is the top bit of the CMOS index. Register D is safe to leave selected. */
#define CMOS_INDEX	 0x70
#define CMOS_REGISTER_D	 0x0d
#define CMOS_NMI_DISABLE 0x80

/*
 * The board's own NMIs, from a watchdog, a BMC or a PCI error, come in on LINT1. Linux listens
 * there on its boot CPU, and prints the same "NMI received for unknown reason" as for a PMI that it
 * cannot explain. We keep LINT1 masked during the checks, so here we listen with every counter
 * stopped.
 */
static void listen_to_board(struct check *check)
{
	unsigned milliseconds = by_effort(20, 500, 5000);
	uint32_t masked = apic_read(APIC_LVT_LINT1);
	uint64_t before = stray_nmis();

	apic_write(APIC_LVT_LINT1, LVT_NMI);
	outb(CMOS_INDEX, CMOS_REGISTER_D);
	delay_us(milliseconds * 1000UL);
	outb(CMOS_INDEX, CMOS_REGISTER_D | CMOS_NMI_DISABLE);
	apic_write(APIC_LVT_LINT1, masked);

	uint64_t nmis = stray_nmis() - before;

	if (nmis)
		finding(check, "board-sends-nmis", "listened_ms=%u ~nmis=%lu", milliseconds, nmis);
}

static uint64_t still_running(uint64_t counters)
{
	uint32_t global_control = this_pmu()->caps.global.control;

	return counters_enabled(counters) & (global_control ? pmu_read(global_control) : counters);
}

/* This check runs among the last, so that its counts cover the whole run. */
static void interference(struct check *check)
{
	const struct boot_state *boot = this_boot();

	if (cpu_index() == 0)
		listen_to_board(check);
	record(check, "~stray_nmis=%lu ~stray_interrupts=%lu reclaimed=0x%lx", stray_nmis(),
	       stray_interrupts(), boot->reclaimed);
	if (boot->reclaimed)
		record(check, "register=firmware_counters running=0x%lx",
		       still_running(boot->reclaimed));
	if (boot->has_smi_count)
		record(check, "register=smi_count ~smis=%lu", pmu_read(MSR_SMI_COUNT) - boot->smis);
}
OBSERVATION(interference, units, NEEDS_NOTHING,
	    "SMIs, the board's own NMIs, and interrupts that no check of the core expected");
