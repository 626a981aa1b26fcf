/* Reading firmware's structures, which may be unaligned, short or wrong. */
#pragma once

#include "lib/string.h"
#include "lib/types.h"

struct bytes {
	const void *data;
	size_t size;
};

/* Fills a structure from `offset` on, with zeros for whatever lies beyond the source. */
static inline void bytes_read(struct bytes source, size_t offset, void *to, size_t size)
{
	size_t there = offset < source.size ? MIN(size, source.size - offset) : 0;

	if (there)
		memcpy(to, (const char *)source.data + offset, there);
	if (there < size)
		memset((char *)to + there, 0, size - there);
}

/* Up to `size` bytes from `offset` on. */
static inline struct bytes bytes_slice(struct bytes source, size_t offset, size_t size)
{
	if (offset >= source.size)
		return (struct bytes){0};
	return (struct bytes){(const char *)source.data + offset, MIN(size, source.size - offset)};
}

/* ACPI's and SMBIOS's checksum. */
static inline bool bytes_sum_to_zero(const void *data, size_t size)
{
	uint8_t sum = 0;

	for (size_t i = 0; i < size; i++)
		sum += ((const uint8_t *)data)[i];
	return sum == 0;
}
