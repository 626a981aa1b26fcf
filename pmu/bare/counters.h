/*
 * The core counters' registers, on either vendor: what driver.h does not offer. Here a select may
 * also have EVTSEL_INT, and a reset clears the status. Faults go to this_pmu()->fault.
 */
#pragma once

#include "pmu/bare/pmu.h"
#include "pmu/driver.h"

uint64_t counter_mask(unsigned counter);

uint32_t select_msr(unsigned counter);
uint32_t counter_msr(unsigned counter);

/* If not, a write takes the low 32 bits and sign-extends them. */
bool counter_takes_full_width(unsigned counter);

void counter_write(unsigned counter, uint64_t value);

/* Makes the counter wrap with its `events`th event, which must be below 2^31. */
void counter_arm(unsigned counter, uint64_t events);
/* Whether a value read from an armed counter shows that it has wrapped. */
bool counter_wrapped(unsigned counter, uint64_t value);

/* The counter's own enable. With a global control it is on once it is selected. */
void counter_enable(unsigned counter, bool enabled);
/* Its event select, or its field of the fixed control, as the hardware says. */
uint64_t counter_control(unsigned counter);
/* A fixed counter's field in a value of the fixed control. */
uint64_t fixed_field(uint64_t fixed_control, unsigned counter);
/* Those of a set whose own enable is on, as the hardware says. */
uint64_t counters_enabled(uint64_t counters);

/* Start exactly this set; stop all. */
void counters_start(uint64_t counters);
void counters_stop(void);

/* What to write to the global control so that this set runs, beside firmware's counters. */
uint64_t global_control_for(uint64_t counters);

/* The overflow status, and its reset. Without such a register they read 0 and do nothing. */
uint64_t status_read(void);
void status_clear(uint64_t status);

/* Resets all counters that exist, whoever programmed them. */
void counters_take_over(void);
/* From now on, writes to the registers that all counters share keep these counters' bits. */
void counters_leave_to_firmware(uint64_t counters);
