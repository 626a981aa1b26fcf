/* What every C unit shares. A failed expectation ends the program with its place and values. */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(condition) EXPECT_EQ(!!(condition), 1)
#define EXPECT_EQ(observed, expected) \
	unit_expect_eq((uint64_t)(observed), (uint64_t)(expected), #observed, __FILE__, __LINE__)
#define EXPECT_TEXT(observed, expected) unit_expect_text(observed, expected, __FILE__, __LINE__)

static inline void unit_expect_eq(uint64_t observed, uint64_t expected, const char *what,
				  const char *file, int line_number)
{
	if (observed == expected)
		return;
	fprintf(stderr, "%s:%d: %s is %#lx, expected %#lx\n", file, line_number, what, observed,
		expected);
	exit(1);
}

static inline void unit_expect_text(const char *observed, const char *expected, const char *file,
				    int line_number)
{
	if (strcmp(observed, expected) == 0)
		return;
	fprintf(stderr, "%s:%d: got\n%s\nexpected\n%s\n", file, line_number, observed, expected);
	exit(1);
}

/* The top half of a 64-bit LCG: repeatable input for property tests. */
static inline uint32_t unit_random(uint64_t *seed)
{
	*seed = *seed * 6364136223846793005ULL + 1442695040888963407ULL;
	return (uint32_t)(*seed >> 32);
}
