#include "pmu/bare/ivrs.h"

#include "lib/string.h"

#define FIRST_BLOCK 48

struct ivhd {
	uint8_t type, flags;
	uint16_t length;
	uint16_t device, capability_offset;
	uint64_t base;
} PACKED;

static bool describes_iommu(uint8_t type)
{
	return type == 0x10 || type == 0x11 || type == 0x40;
}

unsigned ivrs_bases(const uint8_t *table, size_t length, uint64_t *bases, unsigned room)
{
	unsigned count = 0;
	struct ivhd block;

	for (size_t at = FIRST_BLOCK; at + sizeof(block) <= length; at += block.length) {
		unsigned known = 0;

		memcpy(&block, table + at, sizeof(block));
		if (block.length < sizeof(block) || block.length > length - at)
			break;
		/* One IOMMU may be listed several times, in a block of each type. */
		while (known < count && bases[known] != block.base)
			known++;
		if (describes_iommu(block.type) && block.base && known == count && count < room)
			bases[count++] = block.base;
	}
	return count;
}
