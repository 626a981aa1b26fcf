/* A PMI's way from the overflow to the local APIC. */
#include "tools/emulator/model/pmu.h"

void pmi_raise(struct pmu *pmu, uint64_t delay, uint64_t status)
{
	struct counters *core = &pmu->core;
	/* Intel's counters share one request, while each of AMD's raises its own. */
	unsigned room = has(&pmu->spec, HAS_AMD) ? MAX_PMIS_IN_FLIGHT : 1;

	if (core->in_flight == room) {
		core->pmis[room - 1].status |= status;
		return;
	}
	core->pmis[core->in_flight++] = (struct pmi){pmu->now + delay, status};
	lower(&core->next_pmi, pmu->now + delay);
}

static void deliver(struct pmu *pmu)
{
	struct delivery delivery = {.masks = has(&pmu->spec, HAS_INTEL)};

	CALL_FAULTS(pmu, deliver, &delivery);
	OBSERVE(pmu, signal, LAPIC_LVT_PMC, &delivery);
	uint32_t *lvt = &pmu->lapic->registers[LAPIC_LVT_PMC];

	if (delivery.dropped || ((*lvt & LVT_MASKED) && !delivery.ignores_mask))
		return;
	lapic_accept(pmu->lapic, *lvt);
	if (delivery.masks)
		*lvt |= LVT_MASKED;
}

void pmi_deliver_due(struct pmu *pmu)
{
	struct counters *core = &pmu->core;
	unsigned kept = 0, arrived = 0;

	core->next_pmi = NEVER;
	for (unsigned i = 0; i < core->in_flight; i++) {
		if (core->pmis[i].due <= pmu->now) {
			core->status |= core->pmis[i].status;
			arrived++;
		} else {
			lower(&core->next_pmi, core->pmis[i].due);
			core->pmis[kept++] = core->pmis[i];
		}
	}
	core->in_flight = kept;
	while (arrived--)
		deliver(pmu);
}
