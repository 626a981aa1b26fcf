#include "pmu/perf/ring.h"

#include <errno.h>
#include <sys/mman.h>

#include "lib/string.h"
#include "pmu/perf/system.h"

/* These pages hold MAX_PERIODS samples of 24 bytes, and a third more. */
#define SAMPLE_PAGES 8

static _Thread_local struct {
	struct perf_event_mmap_page *page;
	size_t size; /* This is the size of the data that follows `page`. */
} ring;

int ring_map(int file, size_t pages)
{
	size_t size = (pages + 1) * RING_PAGE_SIZE;
	void *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);

	if (start == MAP_FAILED) {
		int error = errno;

		/* ENOMEM may be our own lack of memory, or perf's refusal, which is a finding. */
		give_up_unless_room_for(size);
		return error;
	}
	ring.page = start;
	ring.size = pages * RING_PAGE_SIZE;
	return 0;
}

int ring_map_for_samples(int file)
{
	int error = ring_map(file, SAMPLE_PAGES);

	for (size_t pages = SAMPLE_PAGES / 2; error && pages; pages /= 2)
		error = ring_map(file, pages);
	return error;
}

void ring_unmap(void)
{
	if (ring.page)
		munmap(ring.page, RING_PAGE_SIZE + ring.size);
	ring.page = NULL;
}

const volatile struct perf_event_mmap_page *ring_page(void)
{
	return ring.page;
}

uint64_t ring_written(void)
{
	return __atomic_load_n(&ring.page->data_head, __ATOMIC_ACQUIRE);
}

uint64_t ring_taken(void)
{
	return ring.page->data_tail;
}

bool ring_is_full(size_t record_size)
{
	return ring_written() - ring_taken() + record_size >= ring.size;
}

static void copy_out(void *to, uint64_t position, size_t size)
{
	const char *data = (const char *)ring.page + RING_PAGE_SIZE;
	size_t before_wrap = MIN(size, ring.size - position % ring.size);

	memcpy(to, data + position % ring.size, before_wrap);
	memcpy((char *)to + before_wrap, data, size - before_wrap);
}

bool ring_next(struct ring_record *record)
{
	uint64_t tail = ring_taken();

	if (tail == ring_written())
		return false;
	copy_out(record, tail, sizeof(record->header));
	copy_out(record, tail, MIN(record->header.size, sizeof(*record)));
	__atomic_store_n(&ring.page->data_tail, tail + record->header.size, __ATOMIC_RELEASE);
	return true;
}
