/* Sets of the running CPU's core counters, numbered as in capabilities.h. */
#pragma once

#include "pmu/pmu.h"

#define RING0	   EVTSEL_OS
#define RING3	   EVTSEL_USR
#define BOTH_RINGS (RING0 | RING3)

/* The usable counters that may count an event. */
uint64_t counters_for(enum event event);

#define NO_COUNTER MAX_COUNTERS

/* Returns the lowest counter of a set, so general ones come first, or NO_COUNTER if it is empty. */
static inline unsigned first_counter(uint64_t counters)
{
	return (unsigned)__builtin_ctzll(counters | BIT(NO_COUNTER));
}

/* The counter that checks use unless counters are their subject. */
static inline unsigned instruction_counter(void)
{
	return first_counter(counters_for(EVENT_INSTRUCTIONS));
}

/*
 * The counters that any work moves: those of instructions, and each fixed counter of a clock. A
 * check that speaks of all counters runs each of them on its own_event().
 */
uint64_t counters_moved_by_work(void);
enum event own_event(unsigned counter);

/* The most that a healthy counter may gain, out of nothing, each time that it is started. */
int64_t gain_at_start(unsigned counter);

/* Returns a name such as general0 or fixed2. */
const char *counter_name(unsigned counter);
