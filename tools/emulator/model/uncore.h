/* AMD's shared counters: data fabric or northbridge, last-level cache, memory controllers, IOMMU.
 */
#pragma once

#include "tools/emulator/model/counters.h"

#define MAX_UNCORE_COUNTERS 64

#define IOMMU_ADDRESS	       0xfeb80000
#define IOMMU_WINDOW	       0x80000
#define IOMMU_BANKS	       2
#define IOMMU_COUNTERS_IN_BANK 4
#define IOMMU_COUNTER_WORDS    12

struct uncore_counter {
	uint64_t control, count;
	uint64_t counted_up_to; /* The event had this total when `count` was last updated. */
};

struct uncore {
	struct uncore_counter counters[REG_UMC - REG_DF + 1][MAX_UNCORE_COUNTERS];
	uint64_t clock; /* This is the latest clock of any CPU that has used the uncore. */
	uint32_t iommu[IOMMU_BANKS][IOMMU_COUNTERS_IN_BANK][IOMMU_COUNTER_WORDS];
};

bool uncore_decode(const struct pmu *pmu, struct access *access);
void uncore_access(struct pmu *pmu, struct access *access);
/* Accesses 32 bits at the offset `index` of the IOMMU's window. */
void iommu_access(struct pmu *pmu, struct access *access);
