/*
 * Which counters Linux leaves us, and which of those work. No call chooses a counter: Linux gives
 * each member of a group the first that is free, fixed counters before general ones.
 */
#pragma once

#include "pmu/units.h"

/* Fills this_pmu()'s `usable`, and this_perf()'s `held` and `reachable`. */
void find_free_counters(void);

/*
 * Tries instructions, branches and cycles on each general counter. What stays at 0 is noted in
 * `core` and withdrawn from the checks, unless nothing counts at all.
 */
void withdraw_silent_counters(struct unit *core);
