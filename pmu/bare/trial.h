/*
 * Experiments on PMIs. Unlike the ledger's handler, a trial's serves several counters, notes all
 * that it sees, and can leave out or reorder its steps.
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
	uint64_t counters; /* The caller selects these, with EVTSEL_INT, and arms them. */
	uint64_t period;   /* The handler reloads a counter for this many events. */
	enum delivery delivery;
	unsigned omitted; /* A mask of the steps that the handler leaves out. */
	bool unmask_first;
	bool restarts; /* The handler clears and sets the counter's own enable after each reload. */
	/* LVTPC stays masked after this many interrupts; 0 means DEFAULT_TRIAL_CAP. */
	unsigned cap;
	/* Runs first in each interrupt, when `interrupts` already includes it. */
	void (*on_entry)(struct trial *trial);
	void *context;

	/* The handler fills in the fields below. */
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

/* Arms, opens, runs and closes a trial, in ring 3. */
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
