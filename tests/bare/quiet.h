/* Experiments that need whole cores asleep. All CPUs of the check must make the same call. */
#pragma once

#include "harness/check.h"
#include "pmu/bare/idle.h"

/* The reason why a clean result is inconclusive, if no core seems to have slept deeply. */
#define NO_DEEP_SLEEP "no sign that a core reached its deep sleep state"

/*
 * Runs `experiment` on one thread of each of the first `cores` cores. All other CPUs sleep for as
 * long as `sleeps` sleeps of SLEEP_US take. Returns whether the experiment ran on this CPU.
 */
bool run_while_others_sleep(struct check *check, unsigned cores, unsigned sleeps,
			    void (*experiment)(void *context), void *context);
