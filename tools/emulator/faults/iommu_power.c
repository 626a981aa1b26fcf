/* The power-gated IOMMU counters of Ryzen APUs (Linux 6778ff5b21bd and 715601e4e369). */
#include "tools/emulator/model/pmu.h"

#define POWER_UP_MICROSECONDS 20000
#define RAVEN_RIDGE	      0x11

#define FIRST_COUNTER	0x40000
#define WITHIN_COUNTER	BITS(7, 0)
#define SOURCE_REGISTER 0x08

static bool on_raven_ridge(const struct pmu_spec *spec)
{
	return spec->family == FAMILY_ZEN && spec->model == RAVEN_RIDGE;
}

static void drop_write(struct fault_state *self, struct access *access)
{
	(void)self;
	if (access->reg == REG_IOMMU && access->write)
		access->result = ACCESS_DONE;
}

FAULT(iommu_drops_writes) = {
	.name = "iommu-drops-writes",
	.summary = "The IOMMU's counter registers drop every write",
	.needs = HAS_IOMMU,
	.typical = on_raven_ridge,
	.on.before_access = drop_write,
};

/* `mark` is the time at which the counter whose source was last set has powered up. */
static void power_up_slowly(struct fault_state *self, struct access *access)
{
	struct pmu *pmu = self->pmu;
	unsigned offset = field(access->index, WITHIN_COUNTER);

	if (access->reg != REG_IOMMU || !access->write || access->index < FIRST_COUNTER)
		return;
	if (offset == SOURCE_REGISTER)
		self->mark = pmu->now +
			     fault_size(self, microseconds(&pmu->spec, POWER_UP_MICROSECONDS));
	else if (offset < SOURCE_REGISTER && pmu->now < self->mark)
		access->result = ACCESS_DONE;
}

/* Picasso, Dali, Renoir, Lucienne, Van Gogh, Mendocino; Rembrandt, Cezanne, Phoenix. */
static bool on_later_apu(const struct pmu_spec *spec)
{
	unsigned range = spec->model >> 4;

	if (spec->family == FAMILY_ZEN)
		return BIT(range) & (BITS(2, 1) | BIT(6) | BITS(10, 9)) && !on_raven_ridge(spec);
	return spec->family == FAMILY_ZEN3 && BIT(range) & (BITS(5, 4) | BIT(7));
}

FAULT(iommu_wakes_slowly) = {
	.name = "iommu-wakes-slowly",
	.summary = "An IOMMU counter drops writes for 20 ms after its source is set",
	.needs = HAS_IOMMU,
	.typical = on_later_apu,
	.on.before_access = power_up_slowly,
};
