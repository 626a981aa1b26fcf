/* Bit and range helpers, which the emulator and its QEMU plugin share. */
#pragma once

#include "lib/types.h"

#define NEVER		UINT64_MAX
#define BITS(high, low) ((UINT64_MAX >> (63 - (high))) & (UINT64_MAX << (low)))

/* The value of the field that `mask` covers. */
static inline uint64_t field(uint64_t value, uint64_t mask)
{
	return (value & mask) >> __builtin_ctzll(mask);
}

static inline uint64_t with_field(uint64_t value, uint64_t mask, uint64_t content)
{
	return (value & ~mask) | ((content << __builtin_ctzll(mask)) & mask);
}

static inline uint64_t low_bits(uint64_t count)
{
	return MASK(count);
}

static inline uint64_t least(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

static inline uint64_t most(uint64_t a, uint64_t b)
{
	return a > b ? a : b;
}

static inline void lower(uint64_t *bound, uint64_t value)
{
	*bound = least(*bound, value);
}

static inline bool within(uint64_t value, uint64_t first, uint64_t count)
{
	return value - first < count;
}

/* Turns ticks of one clock into those of another, rounding down. */
static inline uint64_t rescaled(uint64_t ticks, uint64_t from_hz, uint64_t to_hz)
{
	return ticks / from_hz * to_hz + ticks % from_hz * to_hz / from_hz;
}

/* SplitMix64, which gives unrelated streams for neighbouring seeds. */
static inline uint64_t random_next(uint64_t *state)
{
	uint64_t mixed = *state += 0x9e3779b97f4a7c15;

	mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9;
	mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111eb;
	return mixed ^ mixed >> 31;
}
