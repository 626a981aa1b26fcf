/* What the screen keeps of the log, gathered from its lines as they pass. */
#pragma once

#include "lib/types.h"

#define DIGEST_NAME_SIZE 48
#define DIGEST_LINE_SIZE 512

/* Of each kind of line; further ones are only counted. */
#define DIGEST_MAX_LINES    32
#define DIGEST_MAX_FAILURES 64
#define RECORDS_PER_FAILURE 3

typedef char digest_line[DIGEST_LINE_SIZE];

struct digest_lines {
	digest_line items[DIGEST_MAX_LINES];
	unsigned kept, seen;
};

struct failure {
	char check[DIGEST_NAME_SIZE];
	digest_line error;			  /* empty unless pmuprobe itself failed */
	digest_line records[RECORDS_PER_FAILURE]; /* its first `# failed` lines */
	unsigned records_seen;
};

/* Start with zeros. */
struct digest {
	digest_line meta, board, bail_out;
	digest_line pmis; /* the first row of the PMI ledger */
	struct digest_lines cpus, units;
	struct digest_lines findings;		 /* the first line for each id */
	struct digest_lines known, inconclusive; /* names of checks */
	struct failure failures[DIGEST_MAX_FAILURES];
	struct failure pending; /* for the result that is still to come */
	char running[DIGEST_NAME_SIZE];
	unsigned planned, passed, failed, skipped;
	bool selected_check_ran; /* one that only= asked for did not skip */
	bool ended;
};

/* `only` is the option's list, or NULL. */
void digest_add(struct digest *digest, const char *line, const char *only);

/* A record's value without its quotes, in `value`, which is returned; empty if the key is missing.
 */
const char *record_value(const char *record, const char *key, char *value, size_t size);

/* The record's fields from the first whose key is not in the list "key key ". */
const char *record_after(const char *record, const char *keys);
