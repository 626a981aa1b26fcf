/* Calls that may crash or hang without ending the run. */
#pragma once

#include "lib/types.h"

struct guard_failure {
	bool timed_out; /* If false, the call ended in an exception. */
	unsigned vector;
	uint64_t error_code;
	uint64_t rip;  /* as in pmuprobe.elf, wherever the kernel was loaded */
	char text[64]; /* "timed out at rip 0x..." or "#GP(0x0) at rip 0x..." */
};

/*
 * Runs `function` with interrupts on, and restores the caller's flag afterwards. Returns false and
 * fills `why` (which may be NULL) on an unexpected exception, in any ring or handler, or at the
 * deadline. NMIs are then unblocked; handlers, gates and a missing EOI are the caller's to clear.
 *
 * The deadline is a one-shot APIC timer: it does not disturb a call that ends in time, and cannot
 * end one that spins with interrupts off. Guards nest, and an inner one ends no later than the
 * outer one.
 */
bool guarded_call(void (*function)(void *), void *argument, uint64_t timeout_us,
		  struct guard_failure *why);

/* Gives the APIC timer back to the innermost guard, or stops it if there is none. */
void guard_rearm(void);
