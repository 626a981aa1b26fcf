/* The steps of sample(), for a caller that does its own work between them. */
#pragma once

#include "pmu/bare/counters.h"
#include "pmu/bare/delivery.h"

/* `select` is a raw event select, with its rings. `witness` may be NO_COUNTER. */
struct sampler {
	unsigned counter, witness;
	uint64_t select, witness_select, period;
	enum delivery delivery;
	uint64_t companions; /* Counters that the caller has selected, which run throughout. */
	/* Room for more than MAX_PERIODS samples, or NULL for this CPU's own buffer. */
	struct pmi_sample *buffer;
	size_t capacity;
};

/* `sampling` must have its defaults filled in. */
struct sampler sampler_for(const struct sampling *sampling);
void sampler_start(const struct sampler *sampler);
uint64_t sampler_delivered(void);
/*
 * For a run of no set length, which needs a witness: empties the buffer, and returns how many PMIs
 * it held. The caller adds them to the ledger's `delivered`.
 */
uint64_t sampler_hand_over(void);
/* `known_events` is the least that the work must count. */
struct sampled sampler_finish(const struct sampler *sampler, uint64_t known_events);
