/* Errata of particular Zen generations. */
#include "tools/emulator/model/pmu.h"

#define IRPERF_JUMP	    1000000
#define RESERVED_STATUS_BIT BIT(7)
#define FIRST_ZEN2_MODEL    0x30
#define LOST_PMI_ODDS	    1000

static void jump_back(struct fault_state *self, bool from_cc6, uint64_t *latency)
{
	(void)latency;
	if (from_cc6)
		self->pmu->power.irperf -= fault_size(self, IRPERF_JUMP);
}

FAULT(zen1_irperf_inaccurate) = {
	.name = "zen1-irperf-inaccurate",
	.summary = "IRPERF jumps back by 1,000,000 on each waking from CC6 (erratum 1054)",
	.needs = HAS_IRPERF | HAS_CC6,
	.on.wake = jump_back,
};

static void set_reserved_bit(struct fault_state *self, struct overflow *overflow)
{
	(void)overflow;
	self->pmu->core.status |= RESERVED_STATUS_BIT;
}

FAULT(zen4_reserved_status_bits) = {
	.name = "zen4-reserved-status-bits",
	.summary = "Each overflow also sets reserved bit 7 of the global status",
	.needs = HAS_AMD | HAS_GLOBAL,
	.on.overflow = set_reserved_bit,
};

/* Erratum 1023: with two or more counters enabled, a PMI may go missing. */
static void lose_pmi(struct fault_state *self, struct overflow *overflow)
{
	if (count_bits(running_in_any_ring(&self->pmu->core)) > 1 &&
	    fault_random(self, 1, LOST_PMI_ODDS) == 1)
		overflow->interrupts = false;
}

static bool on_zen1(const struct pmu_spec *spec)
{
	return spec->family == FAMILY_ZEN && spec->model < FIRST_ZEN2_MODEL;
}

FAULT(zen1_lost_pmis) = {
	.needs = HAS_ZEN,
	.typical = on_zen1,
	.on.overflow = lose_pmi,
};
