#include "arch/x86/window.h"

#include "arch/x86/memory.h"
#include "arch/x86/paging.h"

#define PML4_ENTRY_SPAN ((uint64_t)TABLE_ENTRIES * GIB)

static uint64_t *page_entry(uint64_t address)
{
	uint64_t *table = kernel_pml4;

	for (uint64_t span = PML4_ENTRY_SPAN; span > PAGE_SIZE; span /= TABLE_ENTRIES) {
		uint64_t *entry = &table[address / span % TABLE_ENTRIES];

		if (!*entry) {
			void *below = boot_alloc(PAGE_SIZE);

			if (!below)
				return NULL;
			*entry = (uintptr_t)below | PTE_TABLE;
		}
		table = (uint64_t *)ALIGN_DOWN(*entry, PAGE_SIZE);
	}
	return &table[address / PAGE_SIZE % TABLE_ENTRIES];
}

bool window_map(size_t offset, size_t bytes)
{
	char *memory = bytes <= WINDOW_SIZE - offset ? boot_alloc(bytes) : NULL;

	for (size_t done = 0; memory && done < bytes; done += PAGE_SIZE) {
		uint64_t *entry = page_entry(WINDOW_ADDRESS + offset + done);

		if (!entry)
			return false;
		*entry = (uintptr_t)(memory + done) | PTE_PAGE;
	}
	return memory != NULL;
}
