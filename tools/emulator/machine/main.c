/* The emulated PMU: a thin SVM hypervisor that runs inside QEMU. See docs/emulator.md. */
#include "tools/emulator/machine/breakpoints.h"
#include "tools/emulator/machine/debugger.h"
#include "tools/emulator/machine/devices/pc.h"
#include "tools/emulator/machine/exits.h"
#include "tools/emulator/machine/journal.h"
#include "tools/emulator/machine/mailbox.h"
#include "tools/emulator/machine/saved.h"
#include "tools/emulator/machine/scheduler.h"
#include "tools/emulator/machine/world.h"

_Noreturn void emulator_main(void);

void emulator_main(void)
{
	mailbox_start();
	world_start();
	breakpoints_start();
	if (restore_machine())
		scheduler_run();
	/* Linux counts nothing for most of its boot, which is quicker without the tally. */
	if (!config->runs_linux)
		mailbox_start_tally();
	msrs_start();
	ports_start();
	vcpus_power_on();
	journal_start();
	if (config->is_pc)
		pc_start();
	is_debugged = config->is_debugged;
	if (is_debugged)
		debugger_stop(vcpus, STOP_STEPPED);
	scheduler_run();
}
