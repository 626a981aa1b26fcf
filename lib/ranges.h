/* A small set of address ranges, such as the free RAM. */
#pragma once

#include "lib/types.h"

#define MAX_RANGES 32

struct range {
	uint64_t start, end;
};

struct ranges {
	struct range items[MAX_RANGES];
	unsigned count;
};

/* Both functions keep the ranges disjoint. A full set forgets its smallest range. */
void ranges_add(struct ranges *set, uint64_t start, uint64_t bytes);
void ranges_remove(struct ranges *set, uint64_t start, uint64_t bytes);

/* Removes and returns the lowest aligned block inside `window`, or 0. `window` must exclude 0. */
uint64_t ranges_take(struct ranges *set, uint64_t bytes, uint64_t alignment, struct range window);
