/* System management interrupts, whose handlers the counters see. */
#include "tools/emulator/model/pmu.h"

#define SMI_INTERVAL		5000000
#define SMI_INSTRUCTIONS	5000
#define INSTRUCTIONS_PER_BRANCH 6

static void await_smi(struct fault_state *self)
{
	fault_set_alarm(self, fault_size(self, SMI_INTERVAL));
}

/* rr found that firmware runs its handlers in ring 3 from Comet Lake on. */
static bool smm_runs_in_ring_3(const struct pmu_spec *spec)
{
	return has(spec, HAS_ICE_LAKE_EVENTS) ||
	       is_intel_model(spec, (const uint8_t[]){0xa5, 0xa6, 0});
}

static void run_smi_handler(struct fault_state *self)
{
	struct pmu *pmu = self->pmu;
	uint64_t length = fault_size(self, SMI_INSTRUCTIONS);
	uint64_t branches = length / INSTRUCTIONS_PER_BRANCH;
	const struct work handler = {{
		[EVENT_TICKS] = length,
		[EVENT_INSTRUCTIONS] = length,
		[EVENT_BRANCHES] = branches,
		[EVENT_CONDITIONALS] = branches / 2,
		[EVENT_TAKEN] = branches / 2,
	}};

	pmu->core.smi_count++;
	pmu->now += length;
	counters_add_event(pmu, pmu->user, EVENT_SMIS, 1);
	if (!(pmu->core.debugctl & DEBUGCTL_FREEZE_IN_SMM))
		counters_count(pmu, smm_runs_in_ring_3(&pmu->spec), &handler, length);
	await_smi(self);
}

FAULT(smm_leaks_into_counts) = {
	.name = "smm-leaks-into-counts",
	.summary = "Every 5 million instructions, an SMI handler's 5,000 are counted too",
	.needs = HAS_COUNTERS,
	.typical = on_bare_metal,
	.on = {.reset = await_smi, .alarm = run_smi_handler},
};
