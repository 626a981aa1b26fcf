/* What both drivers of PEBS agree on. */
#pragma once

#include "pmu/counters.h"
#include "pmu/precise.h"

/*
 * On most counters PEBS is armed some cycles after the overflow, records the next event, and only
 * then reloads. The few dozen events in between belong to no period. Over one run they add up to
 * far less than the extra half period of the work.
 */
#define PEBS_PERIOD 0x4000
/* This many records fit one page. Linux gives Core 2 no more, since a larger buffer hangs it. */
#define PEBS_PERIODS 16

/* On these cores, the one precise event of instructions has a code and a counter of its own. */
#define UARCH_WITH_PREC_DIST \
	(UARCH(SANDY_BRIDGE) | UARCH(IVY_BRIDGE) | UARCH(HASWELL) | UARCH(BROADWELL) | \
	 UARCH(SKYLAKE))

struct pebs_event {
	unsigned counter; /* This is NO_COUNTER if the event's counter is not usable. */
	enum event event;
	uint64_t code;
};

/* `on_fixed` says whether fixed counter 0 has PEBS, where the core is recent enough for that. */
struct pebs_event pebs_event(bool on_fixed);

/* The laps of work_mixed() that take that many periods and a half. */
static inline uint64_t pebs_laps(struct pebs_event event, uint64_t period, unsigned periods)
{
	return (periods * period + period / 2) /
	       (event.event == EVENT_BRANCHES ? MIXED_BRANCHES : MIXED_INSTRUCTIONS);
}

/* Whether CPUID lists PEBS and Linux would use it. If not, sets the unit's state and reason. */
bool pebs_is_listed(struct unit *unit);

/* Samples for a few periods, and concludes `stuck` if no record comes. */
void pebs_try(struct unit *unit);
