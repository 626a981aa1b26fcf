/* Physical memory for firmware's parsers: separate heap blocks, so that ASan sees any overrun. */
#pragma once

#include "arch/x86/memory.h"
#include "unit.h"

static struct physical_block {
	uint64_t address;
	uint8_t *data;
	size_t size;
} physical_blocks[16];
static unsigned physical_count;

static inline uint8_t *physical_add(uint64_t address, const void *data, size_t size)
{
	uint8_t *copy = memcpy(malloc(size + !size), data, size);

	physical_blocks[physical_count++] = (struct physical_block){address, copy, size};
	return copy;
}

static inline void physical_reset(void)
{
	while (physical_count)
		free(physical_blocks[--physical_count].data);
}

/* Changes a few bytes somewhere, mostly to the small and extreme values that lengths have. */
static inline void physical_damage(uint64_t *seed)
{
	for (unsigned hits = 1 + unit_random(seed) % 6; hits; hits--) {
		struct physical_block *block = &physical_blocks[unit_random(seed) % physical_count];
		uint32_t value = unit_random(seed);

		block->data[unit_random(seed) % block->size] =
			(uint8_t)(value % 2 ? value >> 8 : (value >> 8) % 10 - 1);
	}
}

const void *memory_map(uint64_t physical, size_t bytes)
{
	for (unsigned i = 0; i < physical_count; i++)
		if (physical == physical_blocks[i].address && bytes <= physical_blocks[i].size)
			return physical_blocks[i].data;
	return NULL;
}

volatile void *mmio_map(uint64_t physical, size_t bytes)
{
	return (volatile void *)memory_map(physical, bytes);
}

static inline void set_checksum(uint8_t *data, size_t size, size_t at)
{
	uint8_t sum = 0;

	data[at] = 0;
	for (size_t i = 0; i < size; i++)
		sum += data[i];
	data[at] = (uint8_t)-sum;
}
