/* The latest taken branches of a run, which the plugin keeps while the guest's LBR is on. */
#pragma once

#include "tools/emulator/x86/decode.h"

#define TRAIL_LENGTH 32

/* `linear` is from when QEMU translated the code, which may have been in another process. */
struct code_address {
	uint64_t linear, on_host;
};

struct trail_step {
	struct code_address from, to;
	uint64_t instructions; /* The run had executed this many instructions up to the branch. */
	enum flow flow;
	bool mispredicted;
};

struct trail {
	uint64_t flows;	   /* This set of `enum flow` is wanted. If it is empty, nothing is kept. */
	bool stacks_calls; /* A return takes the latest step off, and adds none. */
	uint64_t length;  /* There were this many steps, of which the last TRAIL_LENGTH are kept. */
	uint64_t returns; /* This many returns were from calls made before the run. */
	struct trail_step steps[TRAIL_LENGTH];
};

static inline void trail_add(struct trail *trail, struct trail_step step)
{
	if (!trail->stacks_calls || step.flow != FLOW_RETURN)
		trail->steps[trail->length++ % TRAIL_LENGTH] = step;
	else if (trail->length)
		trail->steps[--trail->length % TRAIL_LENGTH].flow = FLOW_NEXT;
	else
		trail->returns++;
}

/* Marks the branch that came after `instructions`, which has no step unless taken and wanted. */
static inline void trail_mark_mispredicted(struct trail *trail, uint64_t instructions)
{
	struct trail_step *latest = &trail->steps[(trail->length - 1) % TRAIL_LENGTH];

	latest->mispredicted |= trail->length && latest->instructions == instructions;
}
