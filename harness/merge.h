/* Turns the records of all CPUs into log lines, one for each group of CPUs that agree. */
#pragma once

#include "harness/records.h"

struct merged {
	const char *text;
	/* The value of cpus= within `text`. The record's own pairs follow it. */
	const char *cpus;
	int cpus_length;
	const struct record *record; /* The record whose figures the line shows. */
};

/* `by_cpu` has NULL for a CPU that took no part. */
void merge_records(struct records *const *by_cpu, unsigned cpus,
		   void (*print)(const struct merged *line));
