/* The kernel's own image, which a loader may have put anywhere. Assembly may include this. */
#pragma once

#define LINK_ADDRESS 0x200000 /* as in linker.ld */

#ifndef __ASSEMBLER__

#include "lib/types.h"

extern char image_start[], image_end[];

/* Returns where an address lies in pmuprobe.elf, for addr2line. Other addresses pass through. */
static inline uint64_t link_address(uint64_t address)
{
	bool inside = address >= (uintptr_t)image_start && address < (uintptr_t)image_end;

	return inside ? address - (uintptr_t)image_start + LINK_ADDRESS : address;
}

#endif
