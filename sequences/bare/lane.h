/* A lane is one CPU's part of a sequence: its ops, and the PMIs that came between them. */
#pragma once

#include "sequences/bare/ops.h"
#include "sequences/history.h"
#include "sequences/target.h"

/*
 * Each step may need a change of rings. Four more ops return to ring 0, wait, stop recording and
 * return.
 */
#define MAX_OPS (2 * MAX_STEPS + 4)

struct noted_pmi {
	unsigned op;   /* The PMI came before this op took effect. */
	uint64_t laps; /* In a loop, the PMI came by the end of this lap. */
	enum word delivery;
	enum word rewritten; /* What the handler wrote to LVTPC, or WORD_NONE. */
	uint32_t work;
};

struct lane {
	const struct target *target;
	const struct sequence *sequence;
	unsigned op_count;
	struct op ops[MAX_OPS];
	/* The ops write to these two fields. */
	volatile uint32_t is_recording, handler_work;
	unsigned pmi_count, handlers_running;
	struct noted_pmi pmis[MAX_PMIS];
	bool sleeps_unbounded; /* No limit is known to what a halt may count. */
};

/* In compile.c. Compiles the steps of `cpu` into the running CPU's lane. */
void lane_compile(struct lane *lane, unsigned cpu);
uint32_t lvtpc_for(enum word word);

/* In handler.c. From this call on, this CPU's PMIs are noted in the lane. */
void lane_listen(struct lane *lane);

/* In history.c. Writes the history of a lane that has run. */
void lane_tell(const struct lane *lane, struct history *history);

/* In calls.c: the steps that call compiled code. */
typedef uint64_t (*step_function)(uint64_t argument);
step_function function_of(const struct step *step);
/* Whether any `pause` or `migrate` step since boot has waited in vain. */
bool disturbance_was_missed(void);
