/*
 * Stops the guest for GDB, whose protocol tools/pmuprobe/emulation/gdb/ speaks. A stop only splits
 * a run of the guest in two, and the guest's code is never patched, so no count changes. Call these
 * functions only while `is_debugged` is set.
 */
#pragma once

#include "tools/emulator/machine/journal.h"

/* On STREAM_STOP, this byte stops the guest for GDB. Any other ends the emulation. */
#define STOP_FOR_DEBUGGER 0x03

enum stop_reason {
	STOP_STEPPED,
	STOP_BREAKPOINT,
	STOP_ASKED,
	STOP_CRASHED,
};

/* This copies config->is_debugged, so that an exit need not touch the configuration's page. */
extern bool is_debugged;

/* Serves the host's commands until the host resumes the guest. */
RARE void debugger_stop(struct vcpu *cpu, enum stop_reason reason);
/* Stops if a step has ended, or the CPU's next instruction has a breakpoint. */
RARE void debugger_tend(struct vcpu *cpu);
/* Call the first before each run, whose budget it may lower, and the second after the tally. */
RARE void debugger_before_run(struct vcpu *cpu, uint64_t *budget);
RARE void debugger_after_run(struct vcpu *cpu);
