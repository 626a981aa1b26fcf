/*
 * Access to the core counters' registers, on either vendor, beyond what driver.h offers. With this
 * driver a select may also have EVTSEL_INT, and counters_reset() also clears the status. An access
 * that faults is noted in this_pmu()->fault.
 */
#pragma once

#include "pmu/bare/pmu.h"
#include "pmu/driver.h"

uint64_t counter_mask(unsigned counter);

uint32_t select_msr(unsigned counter);
uint32_t counter_msr(unsigned counter);

/* Without full width, a write takes the low 32 bits and sign-extends them. */
bool counter_takes_full_width(unsigned counter);

void counter_write(unsigned counter, uint64_t value);

/* Makes the counter wrap with its `events`th event, which must be below 2^31. */
void counter_arm(unsigned counter, uint64_t events);
/* Whether a value read from an armed counter shows that it has wrapped. */
bool counter_wrapped(unsigned counter, uint64_t value);

/* Sets a counter's own enable. With a global control, selecting the counter sets it too. */
void counter_enable(unsigned counter, bool enabled);
/* Reads the counter's event select, or its field of the fixed control, from the hardware. */
uint64_t counter_control(unsigned counter);
/* A fixed counter's field in a value of the fixed control. */
uint64_t fixed_field(uint64_t fixed_control, unsigned counter);
/* Reads from the hardware which of these counters have their own enable set. */
uint64_t counters_enabled(uint64_t counters);

/* counters_start() starts exactly this set, and counters_stop() stops all of our counters. */
void counters_start(uint64_t counters);
void counters_stop(void);

/* What to write to the global control so that this set runs, beside firmware's counters. */
uint64_t global_control_for(uint64_t counters);

/* These read and clear the overflow status. Without one they return 0 and do nothing. */
uint64_t status_read(void);
void status_clear(uint64_t status);

/* Resets all counters that exist, whoever programmed them. */
void counters_take_over(void);
/* From now on, writes to the registers that all counters share keep these counters' bits. */
void counters_leave_to_firmware(uint64_t counters);
