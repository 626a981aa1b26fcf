/*
 * The end of the emulation, and the report that tools/pmuprobe/emulation/machine/outcome.py reads.
 */
#pragma once

#include "tools/emulator/bits.h"

#define PORT_DEBUG_EXIT 0xf4

extern struct statistics {
	uint64_t exits;
	uint64_t skipped_instructions;
	uint64_t startup_clock;
} statistics;

void outcome_note_cpu_started(void);
/* Reports newly noted events without delay, since the emulation may be killed before its end. */
void outcome_report_notes(void);
/* Forgets the events noted so far, which Linux used before the user's command began. */
void outcome_forget_notes(void);

/* The guest wrote `status` to the debug-exit port, or powered off with status 0. */
_Noreturn void end_by_guest(uint32_t status);
_Noreturn void end_fatally(const char *pattern, ...) PRINTF_LIKE(1, 2);
