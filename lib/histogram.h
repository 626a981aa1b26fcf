/* Counts of values in bins that start at 0, 1, 2, 4, 8 and so on. Starts as zeros. */
#pragma once

#include "lib/types.h"

/* The last bin, from 2^18, takes all that is larger, so that a full histogram fits one record. */
#define HISTOGRAM_BINS 20

struct histogram {
	uint32_t bins[HISTOGRAM_BINS];
	uint32_t total;
	uint64_t largest;
};

void histogram_add(struct histogram *histogram, uint64_t value);

/* The lower bound of the bin that holds that percentile; 50 is the median. */
uint64_t histogram_percentile(const struct histogram *histogram, unsigned percent);

/* Writes bound:count for each bin that is not empty, with commas between; returns the length. */
size_t histogram_format(const struct histogram *histogram, char *buffer, size_t size);
