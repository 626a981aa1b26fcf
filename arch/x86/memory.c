#include "arch/x86/memory.h"

#include "arch/x86/image.h"
#include "arch/x86/paging.h"
#include "lib/string.h"

/* Some firmware scribbles on the first 64 KiB; video memory starts at 640 KiB. */
static const struct range real_mode_window = {64 * KIB, 640 * KIB};
static const struct range high_window = {LARGE_PAGE_SIZE, UINT64_MAX};

static struct ranges free_ranges;
/* What is left of the large pages that were taken last. */
static struct range leftover;

void memory_init(const struct ranges *free_ram)
{
	paging_seal_page_0();
	free_ranges = *free_ram;
	ranges_remove(&free_ranges, (uintptr_t)image_start,
		      (uintptr_t)image_end - (uintptr_t)image_start);
}

static void *take(size_t bytes, size_t alignment, struct range window)
{
	uint64_t start = ranges_take(&free_ranges, bytes, alignment, window);

	return start && paging_map(start, bytes, false) ? (void *)start : NULL;
}

void *boot_alloc_unzeroed(size_t bytes)
{
	if (bytes > SIZE_MAX - LARGE_PAGE_SIZE)
		return NULL;
	bytes = ALIGN_UP(MAX(bytes, 1), PAGE_SIZE);
	if (bytes > leftover.end - leftover.start) {
		size_t taken = ALIGN_UP(bytes, LARGE_PAGE_SIZE);
		void *start = take(taken, LARGE_PAGE_SIZE, high_window);

		if (!start)
			return NULL;
		leftover = (struct range){(uintptr_t)start, (uintptr_t)start + taken};
	}
	leftover.start += bytes;
	return (void *)(leftover.start - bytes);
}

void *boot_alloc(size_t bytes)
{
	void *memory = boot_alloc_unzeroed(bytes);

	return memory ? memset(memory, 0, bytes) : NULL;
}

void *boot_alloc_low(size_t bytes)
{
	return take(ALIGN_UP(bytes, PAGE_SIZE), PAGE_SIZE, real_mode_window);
}

volatile void *mmio_map(uint64_t physical, size_t bytes)
{
	return paging_map(physical, bytes, true) ? (volatile void *)physical : NULL;
}

const void *memory_map(uint64_t physical, size_t bytes)
{
	return paging_map(physical, bytes, false) ? (const void *)physical : NULL;
}
