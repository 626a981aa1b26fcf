/* Sampling a workload of known length, with every PMI accounted for. */
#pragma once

#include "pmu/counters.h"
#include "pmu/delivery.h"
#include "pmu/ledger.h"

/* The most periods to ask of one run. Over-counting adds a few, for which there is room. */
#define MAX_PERIODS 1000

struct sampling {
	unsigned counter;
	enum event event;
	enum delivery delivery;
	uint64_t period; /* from MIN_RELOAD_DISTANCE to 2^31 - 1 - MIN_RELOAD_DISTANCE */
	uint64_t instructions;
	uint64_t ring;		/* where the work runs; RING3 if 0 */
	uint64_t counted_rings; /* the same if 0 */
	bool no_witness;
};

struct sampled {
	struct ledger ledger;
	uint64_t instructions; /* more than asked for, if the run would have ended near a wrap */
	bool had_witness;
	const struct pmi_sample *samples; /* ledger.delivered of them, until this CPU's next run */
};

/* `periods` and a half, in instructions on the first counter that counts them, as NMIs. */
struct sampling sampling_of_instructions(uint64_t period, uint64_t periods);

/* A second counter is the witness, if one is free and only ring 3 is counted. */
struct sampled sample(struct sampling sampling);

/*
 * The same in steps, for work of the caller's own between them. `select` is raw, with its rings; a
 * witness of NO_COUNTER is none. `known_events` is the least that the work must count.
 */
struct sampler {
	unsigned counter, witness;
	uint64_t select, witness_select, period;
	enum delivery delivery;
	/* For more than MAX_PERIODS samples; NULL for this CPU's own buffer. */
	struct pmi_sample *buffer;
	size_t capacity;
};

void sampler_start(const struct sampler *sampler);
uint64_t sampler_delivered(void);
struct sampled sampler_finish(const struct sampler *sampler, uint64_t known_events);

/* The instructions that one PMI costs in ring 0; 0 if there is no second counter to tell. */
uint64_t handler_instructions(enum delivery delivery);
