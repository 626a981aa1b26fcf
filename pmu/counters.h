/* The running CPU's core counters, on either vendor. Faults go to this_pmu()->fault. */
#pragma once

#include "pmu/pmu.h"
#include "pmu/workloads.h"

#define RING0	   EVTSEL_OS
#define RING3	   EVTSEL_USR
#define BOTH_RINGS (RING0 | RING3)

/* The usable counters that may count an event. */
uint64_t counters_for(enum event event);

#define NO_COUNTER MAX_COUNTERS

/* The lowest of a set, so general counters come first; NO_COUNTER if it is empty. */
static inline unsigned first_counter(uint64_t counters)
{
	return (unsigned)__builtin_ctzll(counters | BIT(NO_COUNTER));
}

/* The counter that checks use unless counters are their subject. */
static inline unsigned instruction_counter(void)
{
	return first_counter(counters_for(EVENT_INSTRUCTIONS));
}

/* Such as general0 or fixed2. The text lasts until this CPU's next call. */
const char *counter_name(unsigned counter);
uint64_t counter_mask(unsigned counter);

uint32_t select_msr(unsigned counter);
uint32_t counter_msr(unsigned counter);
/* If not, a write takes the low 32 bits and sign-extends them. */
bool counter_takes_full_width(unsigned counter);

uint64_t counter_read(unsigned counter);
void counter_write(unsigned counter, uint64_t value);

/* Makes the counter wrap with its `events`th event, which must be below 2^31. */
void counter_arm(unsigned counter, uint64_t events);
/* Whether a value read from an armed counter shows that it has wrapped. */
bool counter_wrapped(unsigned counter, uint64_t value);

/*
 * Says what a stopped counter is to count. `flags` are RING0, RING3 and EVTSEL_INT. A fixed
 * counter takes only the flags from a raw event select.
 */
void counter_select(unsigned counter, enum event event, uint64_t flags);
void counter_select_raw(unsigned counter, uint64_t select);

/* The counter's own enable. With a global control it is on from counter_select() onwards. */
void counter_enable(unsigned counter, bool enabled);
/* Those of a set whose own enable is on, as the hardware says. */
uint64_t counters_enabled(uint64_t counters);

/* Start exactly this set; stop all. */
void counters_start(uint64_t counters);
void counters_stop(void);

/*
 * Starts a set, runs `work` in RING0 or RING3, and stops. The instructions around the work are the
 * same on every call.
 */
void counters_run(uint64_t counters, uint64_t ring, workload_function work, uint64_t a, uint64_t b);

/* The overflow status, and its reset. Without such a register they read 0 and do nothing. */
uint64_t status_read(void);
void status_clear(uint64_t status);

/* Stops and deselects every counter that was selected, and clears the status. Counts may be lost.
 */
void counters_reset(void);
/* The same for all that exist, whoever programmed them. */
void counters_take_over(void);
