/*
 * What a driver provides. pmu/bare/ uses the registers, pmu/perf/ uses perf_event_open, and each
 * program links one of the two. Every function acts on the CPU that calls it.
 *
 * A driver also defines a UNIT_DRIVER for each unit that it can try: see units.h.
 */
#pragma once

#include "pmu/counters.h"
#include "pmu/sampling.h"
#include "pmu/workloads.h"

/* Called once on each CPU. Fills this_pmu(), except its units, and leaves all counters stopped. */
void pmu_discover(void);

/* Called after each check, even an abandoned one. Leaves nothing armed, pending or selected. */
void pmu_quiesce(void);

/*
 * Called after pmu_quiesce(). Returns why the check's measurements say nothing about the machine,
 * which makes the check inconclusive, or NULL. If the check `failed`, a slow look is worth its
 * time.
 */
const char *pmu_interference(bool failed);

/*
 * Says what a stopped counter is to count, as an event select: the code, RING0 and RING3. A fixed
 * counter takes only the rings.
 */
void counter_select_raw(unsigned counter, uint64_t select);

/* These two need a counter that is selected. */
void counter_zero(unsigned counter);
uint64_t counter_read(unsigned counter);

/*
 * Starts a set, runs `work` in RING0 or RING3, and stops. The instructions around the work are the
 * same on every call.
 */
void counters_run(uint64_t counters, uint64_t ring, workload_function work, uint64_t a, uint64_t b);

/* Stops and deselects every counter that was selected. Counts may be lost. */
void counters_reset(void);

/* Samples work_exactly() and closes the ledger. It needs no counter selected, and leaves none. */
struct sampled sample(struct sampling sampling);

/* Returns the instructions that one PMI costs in ring 0, or 0 if the driver cannot tell. */
uint64_t handler_instructions(enum delivery delivery);

static inline void counter_select(unsigned counter, enum event event, uint64_t flags)
{
	counter_select_raw(counter, this_pmu()->caps.events[event].code | flags);
}
