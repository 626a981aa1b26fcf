#pragma once

#include "lib/types.h"

/* A digit's value from 0 to 15, or more for any other character. */
unsigned digit_value(char digit);

/* Reads a whole string as decimal or 0xHEX. False for anything else, and on overflow. */
bool parse_number(const char *text, uint64_t *value);

/* Like parse_number(), but also returns false outside the range. */
bool parse_number_within(const char *text, uint64_t least, uint64_t most, uint64_t *result);
