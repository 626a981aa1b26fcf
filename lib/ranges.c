#include "lib/ranges.h"

static uint64_t range_size(struct range range)
{
	return range.end - range.start;
}

static struct range range_from(uint64_t start, uint64_t bytes)
{
	return (struct range){start, start + MIN(bytes, UINT64_MAX - start)};
}

static void ranges_insert(struct ranges *set, struct range range)
{
	if (range.start >= range.end)
		return;
	if (set->count < MAX_RANGES) {
		set->items[set->count++] = range;
		return;
	}
	struct range *smallest = set->items;

	for (unsigned i = 1; i < set->count; i++)
		if (range_size(set->items[i]) < range_size(*smallest))
			smallest = &set->items[i];
	if (range_size(range) > range_size(*smallest))
		*smallest = range;
}

void ranges_remove(struct ranges *set, uint64_t start, uint64_t bytes)
{
	struct range hole = range_from(start, bytes);

	for (unsigned i = 0; bytes && i < set->count;) {
		struct range old = set->items[i];

		if (old.end <= hole.start || old.start >= hole.end) {
			i++;
			continue;
		}
		set->items[i] = set->items[--set->count];
		ranges_insert(set, (struct range){old.start, hole.start});
		ranges_insert(set, (struct range){hole.end, old.end});
	}
}

void ranges_add(struct ranges *set, uint64_t start, uint64_t bytes)
{
	ranges_remove(set, start, bytes);
	ranges_insert(set, range_from(start, bytes));
}

uint64_t ranges_take(struct ranges *set, uint64_t bytes, uint64_t alignment, struct range window)
{
	uint64_t lowest = 0;

	for (unsigned i = 0; i < set->count; i++) {
		uint64_t from = MAX(set->items[i].start, window.start);
		uint64_t start = ALIGN_UP(from, alignment);
		uint64_t end = MIN(set->items[i].end, window.end);

		if (start >= from && start < end && end - start >= bytes &&
		    (!lowest || start < lowest))
			lowest = start;
	}
	if (lowest)
		ranges_remove(set, lowest, bytes);
	return lowest;
}
