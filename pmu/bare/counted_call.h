#pragma once

#include "lib/types.h"

/* One MSR write that starts a unit, and one that stops it. counted_call.S knows the layout. */
struct start_stop {
	uint64_t msr, start, stop;
};

/* Starts the unit, calls function(a, b, c), and stops the unit, with nothing else in between. */
void counted_call(const struct start_stop *start_stop, uint64_t a, uint64_t b, uint64_t c,
		  uintptr_t function);
