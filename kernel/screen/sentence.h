/* Text that is built up piece by piece from the log's records, and cut when it is too long. */
#pragma once

#include "lib/types.h"

struct sentence {
	char text[2048];
	size_t length;
};

void say(struct sentence *sentence, const char *pattern, ...) PRINTF_LIKE(2, 3);

/*
 * Adds `pattern` with each {key} replaced by the record's value. What stands between [ and ] is
 * left out if a key in it is missing or empty.
 */
void say_fields(struct sentence *sentence, const char *record, const char *pattern);

/* Adds `separator` unless the sentence is empty. */
void say_separator(struct sentence *sentence, const char *separator);
