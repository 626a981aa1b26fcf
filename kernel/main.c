/* From a loader's hand-over to the checks. */
#include "arch/x86/acpi.h"
#include "arch/x86/apic_setup.h"
#include "arch/x86/memory.h"
#include "arch/x86/percpu.h"
#include "arch/x86/pic.h"
#include "arch/x86/smbios.h"
#include "arch/x86/smp.h"
#include "arch/x86/smp_start.h"
#include "arch/x86/time.h"
#include "harness/options.h"
#include "harness/plan.h"
#include "harness/runner.h"
#include "kernel/boot_info.h"
#include "kernel/ending.h"
#include "kernel/log_file.h"
#include "kernel/output.h"
#include "kernel/platform.h"
#include "kernel/screen/screen.h"
#include "kernel/serial.h"
#include "measure/measure.h"
#include "sequences/bare/questions.h"

/* Problems wait here until there is somewhere to report them. */
static const char *first_problem;

static void note(const char *problem)
{
	if (!first_problem)
		first_problem = problem;
}

/*
 * Firmware's APIC mode stays unless a CPU cannot be reached in it: some SMM code cannot cope with
 * x2APIC (Linux commit 41750d31fc95). The APIC is started even after a bad apic=, because writing
 * the log's file needs it.
 */
static void start_apic(uint32_t highest_apic_id)
{
	enum apic_choice choice = options()->apic;

	/* x2APIC mode may be locked on, and firmware may have had its reasons for choosing it. */
	if (apic_found_in_x2apic()) {
		if (choice == APIC_CHOICE_XAPIC)
			note("bad option apic=xapic: firmware has already turned x2APIC mode on");
		note(apic_init(true));
		return;
	}
	if (choice == APIC_CHOICE_X2APIC) {
		if (apic_has_x2apic() && !apic_init(true))
			return;
		note("bad option apic=x2apic: this CPU has no working x2APIC");
	}
	if (choice == APIC_CHOICE_AUTO && highest_apic_id > XAPIC_MAX_ID && apic_has_x2apic() &&
	    !apic_init(true))
		return;
	note(apic_init(false));
}

void kernel_main(struct boot_info *boot)
{
	ending_init(boot->services);
	note(boot->problem);

	/* The loader's data lies in free RAM, so it is all read before the first allocation. */
	note(options_parse(boot->config_file.data, boot->config_file.size, boot->command_line.data,
			   boot->command_line.size));
	acpi_init(boot->rsdp.data, boot->rsdp.size);
	note(serial_open(options()->serial));
	smbios_init(boot->smbios.data, boot->smbios.size);
	memory_init(&boot->free_ram);
	screen_open(&boot->display);
	output_status("Starting. If this stays, try another entry of the menu.");

	if (!boot->services)
		pic_remap();
	time_init(boot->tsc_khz);

	unsigned most_cpus = options()->smp ? options()->smp : MAX_CPUS;

	start_apic(smp_discover(most_cpus));
	log_file_open(boot->services);

	if (!first_problem) {
		output_status("Starting the other CPUs. If this stays, boot the safe entry.");
		note(smp_start(most_cpus));
	}
	if (first_problem)
		bail_out("%s", first_problem);
	/* No verdict may speak for a CPU that is missing. */
	if (cpus_failed())
		plan_insist_on("selftest_smp");
	platform_init(boot);
	run_checks(steps_if_asked() ?: measure_if_asked());
	end_run();
}
