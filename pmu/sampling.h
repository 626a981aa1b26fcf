/* Sampling a workload of known length, with every PMI accounted for. */
#pragma once

#include "pmu/counters.h"
#include "pmu/ledger.h"

/* The most periods to ask of one run. Over-counting adds a few, for which there is room. */
#define MAX_PERIODS 1000

/*
 * rr allows Zen a skid of 10,000 conditional branches, and our loop takes this many instructions
 * for as many. Even that is exceeded now and then, so a requirement must also retry, or count
 * `merged`.
 */
#define ROOMY_PERIOD 100000

enum delivery {
	DELIVERY_NMI,
	DELIVERY_FIXED,
};

const char *delivery_name(enum delivery delivery);

struct sampling {
	unsigned counter;
	enum event event;
	enum delivery delivery;
	uint64_t period; /* from MIN_RELOAD_DISTANCE to 2^31 - 1 - MIN_RELOAD_DISTANCE */
	uint64_t instructions;
	uint64_t ring;		/* The ring in which the work runs; 0 means RING3. */
	uint64_t counted_rings; /* 0 means the same as `ring`. */
	bool no_witness;
	/* Gaps are allowed, since the check's verdict rests on another run that has none. */
	bool may_have_gaps;
};

struct sampled {
	struct ledger ledger;
	/* This is more than asked for, if the run would have ended near a wrap. */
	uint64_t instructions;
	bool had_witness;
	unsigned pieces; /* The ledger is the sum of this many runs, or of one if this is 0. */
	/* There are ledger.delivered samples, valid until this CPU's next run. */
	const struct pmi_sample *samples;
};

/* Samples instructions for `periods` periods and a half, on instruction_counter(), with NMIs. */
struct sampling sampling_of_instructions(uint64_t period, uint64_t periods);

/* `sampling` with its defaults filled in. */
struct sampling sampling_completed(struct sampling sampling);

/*
 * Returns a second counter if one is free and only ring 3's instructions are counted, or else
 * NO_COUNTER.
 */
unsigned sampling_witness(const struct sampling *completed);
