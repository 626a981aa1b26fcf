/* Taking the local APIC over, and lending it back to firmware. Checks use apic.h. */
#pragma once

#include "lib/types.h"

#define XAPIC_MAX_ID 0xfe

bool apic_has_x2apic(void);
/* Whether the running CPU is in x2APIC mode now, whoever put it there. */
bool apic_found_in_x2apic(void);

/*
 * Sets the APIC mode for all CPUs. Call it on the boot CPU, after time_init(). Returns NULL, or
 * what went wrong.
 */
const char *apic_init(bool x2apic);
/* Every other CPU calls this. Returns false if the CPU cannot take the boot CPU's mode. */
bool apic_join(void);

/* Puts back the boot CPU's APIC as apic_init() or the last apic_reclaim() found it. */
void apic_lend(void);
void apic_reclaim(void);

/* For apic_setup.c: these give apic.c the xAPIC's page (NULL for x2APIC), and time the timer. */
void apic_use_window(volatile void *window);
void apic_timer_calibrate(void);
