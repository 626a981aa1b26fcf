/* The account of a sampling run: what became of every period. No hardware is touched here. */
#pragma once

/* A counter is never reloaded closer to its wrap: some cores and KVM then lose the overflow. */
#define MIN_RELOAD_DISTANCE 128

#ifndef __ASSEMBLER__

#include "lib/types.h"

struct pmi_sample {
	uint64_t overshoot; /* This many events passed between the wrap and the handler. */
	uint64_t rip;
};

/* What was read from the hardware and tallied by the handler. */
struct ledger_readings {
	uint64_t period;
	uint64_t known_events; /* The workload must count at least this many. */
	const struct pmi_sample *samples;
	uint64_t delivered, merged, late, duplicate, spurious;
	/*
	 * At the end, the sampler was this many events past its wrap or, if negative, short of it.
	 */
	int64_t position;
	bool has_witness;
	uint64_t witness;
	bool may_skip_zero; /* A hypervisor may move a counter from 0 to 1, as Xen does. */
};

struct ledger {
	uint64_t expected, delivered, merged, lost, late, duplicate, spurious;
	uint64_t counted; /* This is the witness's count or, without a witness, the sampler's. */
	int64_t excess;	  /* `counted` exceeds the workload's known events by this many. */
	uint64_t max_skid;
	/* These count the periods for which Linux had a reason to give no sample. */
	uint64_t throttled, preempted, unrecorded;
	/*
	 * Linux throttled the sampler, or its ring buffer ran full. What became of the periods
	 * after that is not measured, so a loss among them does not show.
	 */
	bool has_gaps;
};

/* Every term comes from its own reading, so the ledger can fail to balance. */
struct ledger ledger_close(const struct ledger_readings *readings);

/*
 * Returns the periods accounted for: delivered, merged, lost, throttled, preempted or unrecorded.
 */
uint64_t ledger_booked(const struct ledger *ledger);
/* Adds a run that has no gaps to the account of those before it. */
void ledger_add(struct ledger *sum, const struct ledger *run);
bool ledger_balances(const struct ledger *ledger);
/*
 * A clean ledger balances, has no lost, duplicate or spurious PMI, and misses no event of the work.
 */
bool ledger_is_clean(const struct ledger *ledger);
/* Events are missing but no interrupt is: a counter stood still for a while. */
bool ledger_shows_stall(const struct ledger *ledger);

#endif
