/* SDM vol. 3, "The Extended Page Table Mechanism". */
#include "tools/emulator/machine/nested/ept.h"

#include "tools/emulator/machine/host.h"
#include "tools/emulator/machine/memory.h"

#define ALL_RIGHTS   (EPT_READ | EPT_WRITE | EPT_EXECUTE)
#define LEVELS	     4
#define TOP_SHIFT    (PAGE_SHIFT + (LEVELS - 1) * TABLE_BITS)
#define SHADOW_ENTRY (PTE_PRESENT | PTE_USER | PTE_ACCESSED)

#define MOST_TABLES  2048
#define MOST_SHADOWS 16

static uint64_t tables[MOST_TABLES][TABLE_ENTRIES] __attribute__((aligned(PAGE_SIZE)));
static unsigned tables_used, shadows_used;
static struct {
	uint64_t pointer, root;
} shadows[MOST_SHADOWS];

void ept_invalidate(void)
{
	tables_used = shadows_used = 0;
}

static uint64_t new_table(void)
{
	/*
	 * Volatile keeps the loop from becoming a REP STOSB, which -icount runs a byte at a time.
	 */
	volatile uint64_t *table = tables[tables_used++];

	for (unsigned i = 0; i < TABLE_ENTRIES; i++)
		table[i] = 0;
	return (uint64_t)table;
}

uint64_t ept_shadow(uint64_t pointer)
{
	if (tables_used + LEVELS > MOST_TABLES)
		ept_invalidate();
	for (unsigned i = 0; i < shadows_used; i++)
		if (shadows[i].pointer == pointer)
			return shadows[i].root;
	if (shadows_used == MOST_SHADOWS)
		ept_invalidate();
	shadows[shadows_used].pointer = pointer;
	shadows[shadows_used].root = new_table();
	return shadows[shadows_used++].root;
}

static void shadow_page(uint64_t pointer, uint64_t address, unsigned page_shift, uint64_t entry)
{
	uint64_t *table = host_pointer(ept_shadow(pointer));

	for (unsigned shift = TOP_SHIFT; shift > page_shift; shift -= TABLE_BITS) {
		uint64_t *link = &table[(address >> shift) % TABLE_ENTRIES];

		if (!*link || (*link & PTE_LARGE))
			*link = new_table() | SHADOW_ENTRY | PTE_WRITABLE;
		table = host_pointer(*link & PTE_ADDRESS);
	}
	table[(address >> page_shift) % TABLE_ENTRIES] = entry;
}

uint64_t ept_translate(uint64_t pointer, uint64_t address)
{
	uint64_t entry = pointer, rights = ALL_RIGHTS;

	for (unsigned shift = TOP_SHIFT;; shift -= TABLE_BITS) {
		const uint64_t *table = guest_physical(entry & PTE_ADDRESS);

		if (!table)
			return EPT_MISCONFIGURED;
		entry = table[(address >> shift) % TABLE_ENTRIES];
		if (!(entry & ALL_RIGHTS))
			return 0;
		/* KVM marks a device's page in this way. */
		if (!(entry & EPT_READ) || !guest_physical(entry & PTE_ADDRESS))
			return EPT_MISCONFIGURED;
		rights &= entry;
		if (shift > PAGE_SHIFT && !(entry & PTE_LARGE))
			continue;
		shadow_page(pointer, address, shift,
			    (entry & PTE_ADDRESS) | SHADOW_ENTRY | PTE_DIRTY |
				    (shift > PAGE_SHIFT ? PTE_LARGE : 0) |
				    (rights & EPT_WRITE ? PTE_WRITABLE : 0) |
				    (rights & EPT_EXECUTE ? 0 : PTE_NO_EXECUTE));
		return rights;
	}
}
