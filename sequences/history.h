/* What happened on one CPU as a sequence ran, in order. The runner writes it for the model. */
#pragma once

#include "sequences/steps.h"

/* After this many PMIs on a CPU, the handler masks LVTPC. Each later step may let one more in. */
#define STORM_PMIS  32
#define MAX_PMIS    (STORM_PMIS + MAX_STEPS)
#define MAX_MOMENTS (6 * MAX_STEPS + 6 * MAX_PMIS + 8)

/*
 * A PMI is placed at the end of the stretch of instructions in which it came, which is at most this
 * long.
 */
#define PMI_PLACEMENT 32

/* No step takes as many instructions as this. */
#define UNBOUNDED BIT(36)

struct work {
	bool in_ring3;
	/* The work has a change of rings or an interrupt, so either ring may count something. */
	bool crosses_rings;
	uint64_t instructions, branches, conditionals;
	uint64_t unknown; /* Compiled code may add up to this many to each of the three. */
};

enum moment_kind {
	MOMENT_WORK,
	MOMENT_STEP, /* The step takes effect. A step of one instruction runs now. */
	MOMENT_PMI,
	MOMENT_HANDLER_LVTPC, /* The handler writes LVTPC. */
	MOMENT_RETURN,	      /* The handler returns. */
};

struct moment {
	enum moment_kind kind;
	unsigned step;
	union {
		struct work work;
		struct {
			bool faulted;
			uint64_t value;
		} reading;
		struct {
			enum word delivery;
			uint64_t into_run; /* This many instructions of a `run` had retired. */
		} pmi;
	};
};

struct history {
	unsigned count;
	struct moment moments[MAX_MOMENTS];
};
