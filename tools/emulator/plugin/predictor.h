/* A branch predictor. It skips returns and direct jumps and calls, which are never mispredicted. */
#pragma once

#include "tools/emulator/bits.h"

#define PREDICTOR_COUNTERS 16384
#define PREDICTOR_TARGETS  512
#define HISTORY_SHIFT	   7 /* The directions of the last seven branches choose the counter too. */

enum lean {
	SURELY_NOT_TAKEN,
	RATHER_NOT_TAKEN,
	RATHER_TAKEN,
	SURELY_TAKEN,
};

struct predictor {
	uint32_t history;
	uint8_t leans[PREDICTOR_COUNTERS];
	uint16_t targets[PREDICTOR_TARGETS];
};

/* Both functions learn what the branch did, and return whether they had expected something else. */
static inline bool mispredicts_direction(struct predictor *predictor, uint32_t address, bool taken)
{
	uint8_t *lean = &predictor->leans[(address ^ predictor->history << HISTORY_SHIFT) %
					  PREDICTOR_COUNTERS];
	bool expected = *lean >= RATHER_TAKEN;

	*lean += (taken & (*lean < SURELY_TAKEN)) - (!taken & (*lean > SURELY_NOT_TAKEN));
	predictor->history = predictor->history << 1 | taken;
	return expected != taken;
}

static inline bool mispredicts_target(struct predictor *predictor, uint32_t address,
				      uint16_t target)
{
	uint16_t *last = &predictor->targets[address % PREDICTOR_TARGETS];
	bool differs = *last != target;

	*last = target;
	return differs;
}
