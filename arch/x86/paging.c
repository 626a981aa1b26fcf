#include "arch/x86/paging.h"

#include "arch/x86/cpu.h"
#include "arch/x86/cpuid.h"
#include "arch/x86/memory.h"

#define CPUID_ADDRESS_SIZES 0x80000008
#define CANONICAL_LOW_BITS  47
#define PAGE_SHIFT	    12
#define BITS_PER_LEVEL	    9
#define PML4_LEVEL	    3

/*
 * Allocations take large pages, so the spare tables serve only the image, ACPI's tables and
 * devices.
 */
#define SPARE_TABLES 64

uint64_t kernel_pml4[TABLE_ENTRIES] ALIGNED(PAGE_SIZE);
static uint64_t kernel_pml5[TABLE_ENTRIES] ALIGNED(PAGE_SIZE);
static uint64_t spare_tables[SPARE_TABLES][TABLE_ENTRIES] ALIGNED(PAGE_SIZE);
static unsigned tables_used;
static uint64_t lowest_address = 1;
static bool locked;

static uint64_t address_limit(void)
{
	static uint64_t limit;

	if (!limit) {
		uint8_t physical_bits = (uint8_t)cpuid_unchecked(CPUID_ADDRESS_SIZES, 0).eax;

		limit = BIT(MAX(32, MIN(physical_bits, CANONICAL_LOW_BITS)));
	}
	return limit;
}

/* The entry at `level` (0 for a page), or a large page above it; NULL when tables run out. */
static uint64_t *entry_for(uint64_t address, unsigned level)
{
	uint64_t *table = kernel_pml4;

	for (unsigned at = PML4_LEVEL;; at--) {
		uint64_t *entry =
			&table[(address >> (PAGE_SHIFT + at * BITS_PER_LEVEL)) % TABLE_ENTRIES];

		if (at == level || *entry & PTE_LARGE)
			return entry;
		if (!*entry) {
			if (tables_used == SPARE_TABLES)
				return NULL;
			*entry = (uintptr_t)spare_tables[tables_used++] | PTE_TABLE;
		}
		table = (uint64_t *)ALIGN_DOWN(*entry, PAGE_SIZE);
	}
}

/* A large page never reaches beyond the request, so it cannot span two MTRR types. */
static bool map_pages(uint64_t address, uint64_t end, uint64_t flags)
{
	while (address < end) {
		bool whole = address % LARGE_PAGE_SIZE == 0 && end - address >= LARGE_PAGE_SIZE;
		uint64_t *entry = whole ? entry_for(address, 1) : NULL;

		if (entry && !*entry) {
			*entry = address | flags | PTE_LARGE;
			address += LARGE_PAGE_SIZE;
			continue;
		}
		entry = entry_for(address, 0);
		if (!entry)
			return false;
		if (!*entry)
			*entry = address | flags;
		address += PAGE_SIZE;
	}
	return true;
}

bool paging_map(uint64_t physical, size_t bytes, bool uncached)
{
	if (physical < lowest_address || physical >= address_limit() ||
	    bytes > address_limit() - physical)
		return false;

	while (__atomic_test_and_set(&locked, __ATOMIC_ACQUIRE))
		cpu_pause();
	/* PCD alone is UC-, which lets an MTRR make a framebuffer write-combining. */
	bool mapped = map_pages(ALIGN_DOWN(physical, PAGE_SIZE), physical + bytes,
				PTE_PAGE | (uncached ? PTE_PCD : 0));

	__atomic_clear(&locked, __ATOMIC_RELEASE);
	return mapped;
}

void paging_load(void)
{
	/* UEFI may hand over with five levels, which long mode cannot switch off. */
	kernel_pml5[0] = (uintptr_t)kernel_pml4 | PTE_TABLE;
	cr3_write((uintptr_t)(cr4_read() & CR4_LA57 ? kernel_pml5 : kernel_pml4));
}

void paging_seal_page_0(void)
{
	uint64_t *entry = entry_for(0, 0);

	lowest_address = PAGE_SIZE;
	if (entry)
		*entry = 0;
	paging_load();
}
