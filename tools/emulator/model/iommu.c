/* The IOMMU's counters (AMD's IOMMU specification, "Performance Counter Registers"). No device
 * moves them. */
#include "tools/emulator/model/pmu.h"

#define IOMMU_EFR	     0x30
#define IOMMU_COUNTER_CONFIG 0x4000
#define IOMMU_COUNTERS	     0x40000

#define ZEN_EFR		UINT64_C(0xf77ef22294ada)
#define CONFIG_BANKS	BITS(17, 12)
#define CONFIG_COUNTERS BITS(10, 7)
#define OFFSET_BANK	BITS(17, 12)
#define OFFSET_COUNTER	BITS(11, 8)
#define OFFSET_WORD	BITS(7, 2)
#define SOURCE		BITS(7, 0)

enum counter_word {
	WORD_COUNT_LOW,
	WORD_COUNT_HIGH,
	WORD_SOURCE,
};

static uint32_t read_only_register(unsigned offset)
{
	switch (offset) {
	case IOMMU_EFR:
		return (uint32_t)ZEN_EFR;
	case IOMMU_EFR + 4:
		return ZEN_EFR >> 32;
	case IOMMU_COUNTER_CONFIG:
		return with_field(0, CONFIG_BANKS, IOMMU_BANKS) |
		       with_field(0, CONFIG_COUNTERS, IOMMU_COUNTERS_IN_BANK);
	default:
		return 0;
	}
}

void iommu_access(struct pmu *pmu, struct access *access)
{
	unsigned offset = access->index, bank = field(offset, OFFSET_BANK);
	unsigned number = field(offset, OFFSET_COUNTER), word = field(offset, OFFSET_WORD);

	if (offset < IOMMU_COUNTERS || bank >= IOMMU_BANKS || number >= IOMMU_COUNTERS_IN_BANK ||
	    word >= IOMMU_COUNTER_WORDS) {
		access->value = read_only_register(offset);
		return;
	}

	uint32_t *words = pmu->board->uncore.iommu[bank][number];

	if (access->write)
		words[word] = access->value & (word == WORD_COUNT_HIGH ? UINT16_MAX : UINT32_MAX);
	/* Without a source the counter is power-gated. */
	if (!(words[WORD_SOURCE] & SOURCE))
		words[WORD_COUNT_LOW] = words[WORD_COUNT_HIGH] = 0;
	access->value = words[word];
}
