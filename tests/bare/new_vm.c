/* The PMU of a VM that has only just been created. */
#include "harness/check.h"
#include "tests/bare/loaded_pmu.h"

/*
 * SDM and APM: power-up clears the counters and their selects. On a real board firmware may have
 * used them since, and another VM may have been reset with counters running. So this is required
 * only where the label of QEMU's version shows that the host tool has just started the VM.
 */
static void new_vm_is_clear(struct check *check)
{
	struct snapshot boot = boot_snapshot();

	if (!is_guest() || !option_text("host.qemu") || options()->disturb == DISTURB_RESET) {
		skip(check, "this is not known to be a new VM");
		return;
	}
	record(check, "in_use=0x%lx", counters_not_clear(&boot, this_pmu()->usable));
	expect_clear(check, &boot, this_pmu()->usable);
}
REQUIREMENT(new_vm_is_clear, registers, NEEDS_COUNTERS,
	    "In a VM that `run` has just started, counts, selects and status are 0",
	    "SDM, Processor State After Reset; APM, Initial Processor State");
