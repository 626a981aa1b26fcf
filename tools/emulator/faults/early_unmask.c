/* This is the behaviour for which Linux unmasks LVTPC last on Haswell and later. */
#include "tools/emulator/model/pmu.h"

static void interrupt_again(struct fault_state *self)
{
	if (self->pmu->core.status & self->pmu->core.interrupting)
		pmi_raise(self->pmu, 0, 0);
}

static bool on_haswell(const struct pmu_spec *spec)
{
	return is_intel_model(spec, (const uint8_t[]){HASWELL_MODELS, 0}) && !in_a_guest(spec);
}

FAULT(haswell_early_unmask_nmi) = {
	.name = "haswell-early-unmask-nmi",
	.summary = "Unmasking LVTPC while a status bit is set raises one more PMI",
	.needs = HAS_INTEL | HAS_GLOBAL,
	.typical = on_haswell,
	.on.unmask = interrupt_again,
};
