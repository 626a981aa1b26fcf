/* Fills every register of the PMU, for the checks of what outlasts INIT, a pause or a migration. */
#pragma once

#include "harness/snapshot.h"

/*
 * Gives each of these counters a count of its own above 2^32, and selects it without starting it.
 * Those in `counting` get ring 3's instructions, and each of the others a select of its own. Where
 * there is a status register, one of the others also gets its status bit set.
 */
void load_counters(uint64_t counters, uint64_t counting);

struct snapshot take_snapshot(void);
/* Returns the registers as this boot found them. */
struct snapshot boot_snapshot(void);
