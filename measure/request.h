/* The measure.* boot options: a user's own question. docs/measure.md describes them. */
#pragma once

#include "lib/bytes.h"

#define MAX_MEASURED_EVENTS 64
#define MAX_SAMPLED_EVENTS  8
#define MAX_SAMPLED_PERIODS 50000
#define MAX_REPEATS	    1000

struct wanted_event {
	char label[112];
	char generic[32]; /* empty for a raw code */
	uint64_t code;
	uint64_t rings;	   /* EVTSEL_USR and EVTSEL_OS */
	uint64_t counters; /* The counters to choose from, or 0 for any that can count the event. */
};

struct measure_request {
	char problem[256];    /* A message about the first bad option, or empty. */
	unsigned event_count; /* 0 if there are no measure.* options */
	struct wanted_event events[MAX_MEASURED_EVENTS];
	struct bytes code, data;
	uint64_t ring;	 /* where the snippet runs: EVTSEL_USR or EVTSEL_OS */
	uint64_t period; /* 0 for no sampling */
	uint64_t periods, repeats, limit_ms, scratch_bytes;
	/* These are only repeated in the log. */
	const char *source, *table;
};

/* measure_request_load() parses the options in force. measure_request() returns the result. */
const struct measure_request *measure_request_load(void);
const struct measure_request *measure_request(void);
