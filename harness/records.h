/*
 * One CPU's log records, kept until the boot CPU prints them.
 *
 * A record is key=value pairs. A key written as ~key is a noisy figure, one that may differ between
 * two runs on a healthy CPU. Records that agree in all else are printed once for all their CPUs.
 */
#pragma once

#include "lib/types.h"

#define MAX_RECORDS	  96
#define RECORD_SIZE	  368
#define MAX_NOISY_FIGURES 12
#define NOISY_MARK	  '~'

/* A record's topic tells the outcome what to keep it as, so that nothing reads the log back. */
enum topic {
	TOPIC_NONE,
	TOPIC_CPU,
	TOPIC_UNIT,
	TOPIC_FINDING,
	TOPIC_FAILURE,
};

union topic_data {
	const struct pmu *pmu;
	const struct unit *unit;
	const char *finding;
};

struct record {
	enum topic topic;
	union topic_data about;
	uint64_t fingerprint; /* a hash of all but the noisy values */
	int64_t figures[MAX_NOISY_FIGURES];
	uint16_t head_length; /* the part that goes before cpus= */
	uint16_t subject_end; /* the end of the labels that follow the head */
	uint8_t figure_count;
	bool printed;
	char text[RECORD_SIZE];
};

struct records {
	unsigned count;
	unsigned first_unprinted;
	bool overflowed; /* a record was dropped or cut */
	/* Only CPUs of the same class have their records merged. */
	unsigned class;
	struct record items[MAX_RECORDS];
};

void records_clear(struct records *records);
void records_add(struct records *records, const char *head, const char *pairs);
/* Sets the topic of the record that was just added. */
void records_set_topic(struct records *records, enum topic topic, union topic_data about);

/* The end of the key=value pair that starts here; a quoted value may hold spaces. */
const char *pair_end(const char *pair);

/* Writes text as a quoted value, cut to fit, with '?' for what is not printable ASCII. */
const char *quoted(char *buffer, size_t size, const char *text);
