/* Shell patterns with * and ?, matched against the whole name. */
#pragma once

#include "lib/types.h"

/* Matches the first `length` characters of `pattern`, so that it can be one item of a list. */
bool glob_match(const char *pattern, size_t length, const char *name);

/* Whether any pattern in a comma-separated list matches. */
bool glob_match_any(const char *patterns, const char *name);
