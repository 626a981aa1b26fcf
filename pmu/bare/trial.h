/*
 * Experiments on PMIs. Unlike the ledger's, this handler serves several counters, looks at
 * everything, and can leave out or reorder its steps.
 */
#pragma once

#include "pmu/bare/counters.h"
#include "pmu/bare/delivery.h"

#define DEFAULT_TRIAL_CAP 100

enum handler_step {
	STEP_RELOAD = BIT(0),
	STEP_CLEAR_STATUS = BIT(1),
	STEP_UNMASK = BIT(2),
	STEP_EOI = BIT(3),
};

struct trial {
	uint64_t counters; /* selected, with EVTSEL_INT, and armed by the caller */
	uint64_t period;   /* what a reload arms */
	enum delivery delivery;
	unsigned omitted; /* handler steps */
	bool unmask_first;
	bool restarts; /* clears and sets the counter's own enable after each reload */
	unsigned cap;  /* interrupts after which LVTPC stays masked; DEFAULT_TRIAL_CAP if 0 */
	/* Runs first in each interrupt, when `interrupts` already includes it. */
	void (*on_entry)(struct trial *trial);
	void *context;

	/* What happened. */
	volatile unsigned interrupts;
	unsigned empty;		  /* interrupts that found no counter wrapped */
	unsigned served_together; /* counters beyond the first that one interrupt found wrapped */
	unsigned unflagged;	  /* wrapped counters whose status bit was clear */
	unsigned merged;	  /* whole periods in the overshoots */
	unsigned masked_on_entry;
	unsigned served[MAX_COUNTERS];
	uint64_t status_seen;
};

static inline struct trial instruction_trial(uint64_t period)
{
	return (struct trial){.counters = BIT(instruction_counter()), .period = period};
}

/* Selects and arms every counter of the trial for its period. */
static inline void trial_arm(const struct trial *trial, enum event event, uint64_t rings)
{
	for_each_bit(counter, trial->counters) {
		counter_arm(counter, trial->period);
		counter_select(counter, event, rings | EVTSEL_INT);
	}
}

/* Sets the handler and unmasks LVTPC. The trial must live until trial_close(). */
void trial_open(struct trial *trial);

/* Runs the counters over work_exactly(), and waits for a PMI that is due before it stops them. */
void trial_run(struct trial *trial, uint64_t ring, uint64_t instructions);

/* Waits, for a bounded time, until there have been that many interrupts. */
bool trial_await(const struct trial *trial, unsigned interrupts);

/* Lets late interrupts arrive, then resets the counters and removes the handler. */
void trial_close(void);

/* All four, in ring 3. */
static inline void trial_perform(struct trial *trial, enum event event, uint64_t instructions)
{
	trial_arm(trial, event, RING3);
	trial_open(trial);
	trial_run(trial, RING3, instructions);
	trial_close();
}

static inline unsigned trial_total_served(const struct trial *trial)
{
	unsigned total = 0;

	for_each_bit(counter, trial->counters)
		total += trial->served[counter];
	return total;
}
