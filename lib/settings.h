/*
 * Splits text into KEY=VALUE settings, as people type and save them: ASCII, UTF-8 or UTF-16, any
 * line ending, comments from a # that starts a word, spaces around the =, quotes around the value.
 */
#pragma once

#include "lib/bytes.h"

struct setting {
	char *key;   /* in lower case */
	char *value; /* NULL if there was no = */
	unsigned line;
};

struct settings_reader {
	char *next;
	unsigned line;
};

/* This stands in for each character that is not printable ASCII. */
#define SETTINGS_FOREIGN '\x7f'

/* The settings will point into `storage`, which needs 2 * source.size + 1 bytes. */
struct settings_reader settings_open(struct bytes source, char *storage);
bool settings_next(struct settings_reader *reader, struct setting *setting);
