/* The identity map that all CPUs share. Only what is asked for is mapped. */
#pragma once

#include "lib/types.h"

#define PTE_PRESENT  BIT(0)
#define PTE_WRITABLE BIT(1)
#define PTE_USER     BIT(2)
#define PTE_PCD	     BIT(4)
#define PTE_ACCESSED BIT(5)
#define PTE_DIRTY    BIT(6)
#define PTE_LARGE    BIT(7)

/* With A and D set from the start, no microcode assist lands in a measurement. */
#define PTE_TABLE (PTE_PRESENT | PTE_WRITABLE | PTE_USER | PTE_ACCESSED)
#define PTE_PAGE  (PTE_TABLE | PTE_DIRTY)

#define TABLE_ENTRIES	512
#define LARGE_PAGE_SIZE 0x200000

#ifndef __ASSEMBLER__

extern uint64_t kernel_pml4[TABLE_ENTRIES];

/* Pages that are mapped already stay as they are. This also works before paging_load(). */
bool paging_map(uint64_t physical, size_t bytes, bool uncached);

void paging_load(void);

/* Loaders leave data in page 0. Once that is read, this makes a null pointer fault. */
void paging_seal_page_0(void);

#endif
