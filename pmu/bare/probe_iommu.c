/*
 * Tries the counters of AMD's IOMMUs. They count only devices' traffic, so they are just written
 * and read back. Nothing else is written: firmware may rely on the translation to guard DMA.
 */
#include "arch/x86/acpi.h"
#include "arch/x86/memory.h"
#include "arch/x86/time.h"
#include "lib/format.h"
#include "pmu/bare/ivrs.h"
#include "pmu/bare/pmu.h"

#define MAX_IOMMUS 32

#define IOMMU_EFR		     0x30
#define IOMMU_COUNTER_CONFIG	     0x4000
#define IOMMU_COUNTER(bank, counter) (0x40000 + 0x1000 * (bank) + 0x100 * (counter))
#define COUNTER_SOURCE		     0x08
#define EFR_PC_SUP		     BIT(9)
#define SOURCE_COMMANDS		     0x11

#define PROBE_VALUE 0x5aa55aa50000
/* The IOMMU can count at most this much between our write and our read. */
#define MAX_COMMANDS 0x10000
/*
 * On Ryzen APUs a counter's power comes some time after its source is set. Linux once made this
 * same test, waited this long, still saw it fail on a 2200G, and gave it up (715601e4e369).
 */
#define POWER_UP_US 100000
#define POLL_US	    1000

struct iommu {
	uint64_t features;
	unsigned banks, counters;
	unsigned tried, holding;
};

/* As in Linux, every access is 32 bits wide. */
static uint64_t read64(const volatile uint32_t *reg)
{
	uint64_t high = reg[1];

	return high << 32 | reg[0];
}

static void write64(volatile uint32_t *reg, uint64_t value)
{
	reg[0] = (uint32_t)value;
	reg[1] = (uint32_t)(value >> 32);
}

static volatile uint32_t *map(uint64_t base, unsigned offset)
{
	return mmio_map(base + offset, COUNTER_SOURCE + sizeof(uint64_t));
}

static bool holds_value(volatile uint32_t *count)
{
	write64(count, PROBE_VALUE);
	return (read64(count) & MASK(AMD_COUNTER_WIDTH)) - PROBE_VALUE < MAX_COMMANDS;
}

/* A counter has no power while its source is 0, so the source is set first and cleared last. */
static void try_counter(struct iommu *iommu, volatile uint32_t *count)
{
	volatile uint32_t *source = count + COUNTER_SOURCE / sizeof(*count);
	uint64_t saved_source = read64(source);

	if (bits(saved_source, 7, 0))
		return;
	write64(source, SOURCE_COMMANDS);

	uint64_t saved_count = read64(count);

	/* Once one counter has failed to power up, the others are not waited for. */
	uint64_t deadline = deadline_in_us(iommu->holding == iommu->tried ? POWER_UP_US : 0);
	bool holds;

	while (!(holds = holds_value(count)) && !deadline_passed(deadline))
		delay_us(POLL_US);
	iommu->tried++;
	iommu->holding += holds;
	write64(count, saved_count);
	write64(source, saved_source);
}

static struct iommu try_iommu(uint64_t base)
{
	const volatile uint32_t *efr = map(base, IOMMU_EFR);
	struct iommu iommu = {.features = efr ? read64(efr) : 0};

	/* Without EFR_PC_SUP the MMIO window ends before the counters. All ones is no device. */
	if (!(iommu.features & EFR_PC_SUP) || iommu.features == UINT64_MAX)
		return iommu;

	const volatile uint32_t *config = map(base, IOMMU_COUNTER_CONFIG);
	uint32_t layout = config ? *config : 0;

	iommu.banks = bits(layout, 17, 12);
	iommu.counters = bits(layout, 10, 7);
	for (unsigned n = 0; n < iommu.banks * iommu.counters; n++) {
		volatile uint32_t *count =
			map(base, IOMMU_COUNTER(n / iommu.counters, n % iommu.counters));

		if (count)
			try_counter(&iommu, count);
	}
	return iommu;
}

static void probe_iommu(struct unit *unit)
{
	const struct acpi_header *ivrs = acpi_table("IVRS");
	uint64_t bases[MAX_IOMMUS];
	unsigned count =
		ivrs ? ivrs_bases((const uint8_t *)ivrs, ivrs->length, bases, MAX_IOMMUS) : 0;
	struct iommu all = {0};

	if (!count) {
		unit_conclude(unit, UNIT_ABSENT,
			      is_amd()
				      ? "ACPI lists no IOMMU: there is none, or firmware has it off"
				      : "only AMD has this unit");
		return;
	}
	for (unsigned i = 0; i < count; i++) {
		struct iommu one = try_iommu(bases[i]);

		if (i == 0)
			format(unit->layout, sizeof(unit->layout),
			       "iommus=%u banks=%u counters=%u features=0x%lx", count, one.banks,
			       one.counters, one.features);
		all.counters += one.banks * one.counters;
		all.tried += one.tried;
		all.holding += one.holding;
	}
	format(unit->evidence, sizeof(unit->evidence), "tried=%u holding=%u", all.tried,
	       all.holding);
	if (!all.counters)
		unit_conclude(unit, UNIT_ABSENT, "the IOMMU has no counters");
	else if (!all.tried)
		unit_conclude(unit, UNIT_UNSUPPORTED, "firmware uses all its counters");
	else if (all.holding < all.tried)
		unit_leave_undecided(
			unit, "a value did not read back in 100 ms, as on some healthy APUs");
}
UNIT_DRIVER(iommu, .probe = probe_iommu);
