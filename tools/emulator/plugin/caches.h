/*
 * Caches of lines with least-recently-used replacement, which take a line in on any miss. Nothing
 * is prefetched, and the levels do not evict from each other.
 */
#pragma once

#include "tools/emulator/bits.h"

#define LINE_SHIFT 6

/* Each first level has 32 KiB, and the last level 8 MiB. */
#define L1_SETS	  64
#define L1_WAYS	  8
#define LAST_SETS 8192
#define LAST_WAYS 16

/* A set holds the numbers of its lines, the most recently used first. No line has the number 0. */
struct first_level {
	uint64_t sets[L1_SETS][L1_WAYS];
};

struct last_level {
	uint64_t sets[LAST_SETS][LAST_WAYS];
};

/* Uses the line, and says whether it was missing. */
static inline bool set_misses(uint64_t *set, unsigned ways, uint64_t line)
{
	uint64_t displaced = line;

	for (unsigned way = 0; way < ways; way++) {
		uint64_t held = set[way];

		set[way] = displaced;
		if (held == line)
			return false;
		displaced = held;
	}
	return true;
}

/*
 * In one set of every 256, a new line is the next to be evicted, as in the sample sets of an
 * adaptive cache. So a sweep that is too large for the cache keeps a few of its lines, as
 * kvm-unit-tests expects.
 */
static inline bool last_level_misses(struct last_level *cache, uint64_t line)
{
	uint64_t *set = cache->sets[line % LAST_SETS];
	bool takes_last_place = line % 256 == 255 && set[LAST_WAYS - 1];

	for (unsigned way = 0; takes_last_place && way < LAST_WAYS; way++)
		takes_last_place = set[way] != line;
	if (!takes_last_place)
		return set_misses(set, LAST_WAYS, line);
	set[LAST_WAYS - 1] = line;
	return true;
}

static inline void set_evict(uint64_t *set, unsigned ways, uint64_t line)
{
	unsigned kept = 0;

	for (unsigned way = 0; way < ways; way++)
		if (set[way] != line)
			set[kept++] = set[way];
	if (kept < ways)
		set[kept] = 0;
}
