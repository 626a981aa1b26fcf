/*
 * The ledger of a run that Linux sampled. Each sample carries the sampler's count, so replaying
 * Linux's rule for reloading (x86_perf_event_set_period()) tells which period it belongs to. No
 * system call is made here.
 */
#pragma once

#include "pmu/ledger.h"

/* The counts were read at the end of the work. Samples may go on past them. */
struct books {
	uint64_t period;
	uint64_t known_events;
	uint64_t sampler_count;
	bool has_witness;
	uint64_t witness_count;
	struct pmi_sample *samples;
	size_t capacity;

	/* The functions below keep the remaining fields, which must start as zeros. */
	struct ledger ledger;
	uint64_t period_start; /* The running period began at this count. */
	uint64_t slipped;      /* These events are in no period, as Linux began a new one. */
	unsigned switches;     /* The thread was switched out this often since the last sample. */
	bool phase_is_lost, was_throttled;
};

/* Call one of these for each record of the ring buffer, in order. */
void books_add_sample(struct books *books, uint64_t count, uint64_t rip);
void books_add_switch(struct books *books);
void books_add_throttle(struct books *books);

/* Whether a period that ended during the work still has no sample. */
bool books_await_sample(const struct books *books);

/* `ran_out_of_room` says that records after the last may have been dropped. */
struct ledger books_close(struct books *books, bool ran_out_of_room);
