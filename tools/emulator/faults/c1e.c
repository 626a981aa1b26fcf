/* Firmware has turned C1E on. Only the register is modelled, not the timer that stops with it. */
#include "tools/emulator/model/pmu.h"

#define MSR_INTERRUPT_PENDING 0xc0010055
#define C1E_ON_CMP_HALT	      BIT(28)

static void report_c1e(struct fault_state *self, struct access *access)
{
	(void)self;
	if (access->address != MSR_INTERRUPT_PENDING || access->rdpmc)
		return;
	access->result = ACCESS_DONE;
	access_read_only(access, C1E_ON_CMP_HALT);
}

FAULT(c1e_enabled) = {
	.name = "c1e-enabled",
	.summary = "MSR 0xC0010055 says that the chip enters C1E when all its cores halt",
	.needs = HAS_AMD,
	.on.before_access = report_c1e,
};
