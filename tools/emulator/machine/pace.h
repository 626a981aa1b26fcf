/*
 * With --noise, gives a counted Linux program and the NMI handler a real CPU's timing. Linux
 * throttles by the samples in a timer tick, and lowers its limit by the time that its handler
 * takes, so both need realistic figures.
 */
#pragma once

#include "tools/emulator/model/counters.h"

struct vcpu;

struct pace {
	bool in_program; /* The latest code outside the kernel was a counted program. */
	uint64_t speed;	 /* The coming run takes one tick for this many of QEMU's. */
	uint64_t carried, handler_accesses;
};

/* Call before a run. Turns the ticks that may pass, in `limit` and `budget`, into QEMU's. */
void pace_begin(struct vcpu *cpu, struct work *limit, uint64_t *budget);
/* Call after the run. Turns QEMU's ticks in `work` into the CPU's. */
void pace_end(struct vcpu *cpu, struct work *work);
/*
 * Call once the work has retired. Lets time pass if the exit was an MSR access of a slowed NMI
 * handler.
 */
void pace_delay_handler(struct vcpu *cpu);
