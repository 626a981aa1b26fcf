/*
 * Memory is mapped at its physical address. The kernel's image and all that is allocated here can
 * be read, written and executed from ring 3. Page 0 is not mapped.
 */
#pragma once

#include "lib/ranges.h"
#include "lib/types.h"

#define PAGE_SIZE (4 * KIB)

/* Page-aligned memory, never freed; NULL if there is not enough. For the boot CPU only. */
void *boot_alloc(size_t bytes);
void *boot_alloc_unzeroed(size_t bytes);

/* Maps device registers uncached, for all CPUs. NULL if the address cannot be mapped. */
volatile void *mmio_map(uint64_t physical, size_t bytes);

/* Maps memory that firmware or the loader filled, cached. NULL if the address cannot be mapped. */
const void *memory_map(uint64_t physical, size_t bytes);

/* Whole pages that real mode can reach, not zeroed; NULL if there are none. */
void *boot_alloc_low(size_t bytes);

/* Start-up: hands the allocator its RAM. */
void memory_init(const struct ranges *free_ram);
