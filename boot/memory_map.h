/* The BIOS's memory map, in the form that multiboot2 and PVH share. */
#pragma once

#include "lib/bytes.h"
#include "lib/ranges.h"

#define E820_RAM 1

struct e820_entry {
	uint64_t start, size;
	uint32_t type, reserved;
};

static inline void read_memory_map(struct ranges *free_ram, struct bytes map, size_t entry_size)
{
	struct e820_entry entry;

	if (entry_size < offsetof(struct e820_entry, reserved))
		return;
	/* Entries may overlap, and then the reserved one counts. */
	for (int reserving = 0; reserving <= 1; reserving++) {
		for (size_t at = 0; at + entry_size <= map.size; at += entry_size) {
			bytes_read(map, at, &entry, sizeof(entry));
			if (!reserving && entry.type == E820_RAM)
				ranges_add(free_ram, entry.start, entry.size);
			if (reserving && entry.type != E820_RAM)
				ranges_remove(free_ram, entry.start, entry.size);
		}
	}
}
