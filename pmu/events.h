/* Events as perf names them, and where this CPU counts them. No hardware is touched here. */
#pragma once

#include "pmu/capabilities.h"

struct placed_event {
	/*
	 * The code is as in an event select. As in perf, event 0 with unit mask n + 1 means fixed
	 * counter n.
	 */
	uint64_t code;
	uint64_t counters; /* The counters that may count the event; none if the CPU lacks it. */
	/* What the next counter must select to widen this one. Most events have 0. */
	uint64_t partner;
	bool exact; /* Two counters of this event agree. */
};

struct event_machine {
	const struct identity *cpu;
	const struct capabilities *caps;
};

bool is_generic_event(const char *name);
struct placed_event place_generic_event(struct event_machine machine, const char *name);
struct placed_event place_raw_event(struct event_machine machine, uint64_t code);

/* Whether another MSR says what this code counts, as for offcore responses and load latency. */
bool needs_second_register(const struct identity *cpu, uint64_t code);

uint64_t fixed_counter_code(unsigned counter);
