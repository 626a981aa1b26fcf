/* The emulated PMU: a thin SVM hypervisor that runs inside QEMU. See docs/emulator.md. */
#include "tools/emulator/machine/exits.h"
#include "tools/emulator/machine/scheduler.h"
#include "tools/emulator/machine/world.h"

_Noreturn void emulator_main(void);

void emulator_main(void)
{
	world_start();
	msrs_start();
	ports_start();
	vcpus_power_on();
	scheduler_run();
}
