/*
 * Puts a core to sleep. An AMD core reaches CC6 only if all its threads ask for it. The wake-up
 * borrows the APIC timer, so call guard_rearm() when done.
 */
#pragma once

#include "lib/types.h"

/*
 * This is a few times the idle time that firmware wants an OS to expect before it chooses the deep
 * state.
 */
#define SLEEP_US 2000

enum idle_mode {
	IDLE_BUSY,
	IDLE_HLT,
	IDLE_DEEP,
	IDLE_MODES,
};

const char *idle_name(enum idle_mode mode);

/*
 * Returns IDLE_DEEP if firmware has set up the C-state port and allows CC6, and otherwise IDLE_HLT.
 * Returns IDLE_BUSY if nothing would wake the machine once all its cores have halted.
 */
enum idle_mode idle_deepest(void);

/* A sleep comes in two halves, so that the caller can arm a counter just before the request. */
void idle_set_alarm(uint64_t microseconds);
/* Returns the ticks by which the alarm was handled late, or INT64_MIN if something else woke us. */
int64_t idle_enter(enum idle_mode mode);

void idle_until(uint64_t deadline);

/* No register tells whether CC6 was reached, so idle_wakes_slowly() times this many wake-ups. */
#define SLEEPS_TO_TELL_DEPTH 6
bool idle_wakes_slowly(enum idle_mode mode);

/* Counts the cores whose first thread is online. That thread is said to lead its core. */
unsigned core_count(void);
/* Returns the number, from 0, of the core that this CPU leads. */
unsigned core_number(void);
bool leads_one_of_first_cores(unsigned cores);
