/* The buffer in which Linux leaves a sampler's records. A thread has at most one. */
#pragma once

#include <linux/perf_event.h>

#include "lib/types.h"

#define RING_PAGE_SIZE (4 * KIB)

/* The fields have room for a branch stack, the longest record in use. A longer one is cut short. */
struct ring_record {
	struct perf_event_header header;
	uint64_t fields[100];
};

/* `pages` is 0 or a power of two. Each returns 0 or an errno. */
int ring_map(int file, size_t pages);
/* Maps as much as the limit on locked memory allows, up to what one run of sample() needs. */
int ring_map_for_samples(int file);
void ring_unmap(void);

const volatile struct perf_event_mmap_page *ring_page(void);

/* Returns how many bytes Linux has written so far. */
uint64_t ring_written(void);
/* Returns how many bytes ring_next() has taken out so far. */
uint64_t ring_taken(void);
/* Whether Linux may have dropped a record of that size, for want of room. */
bool ring_is_full(size_t record_size);
/* Takes out the oldest record. False if there is none. */
bool ring_next(struct ring_record *record);
