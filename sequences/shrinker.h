/* Makes a sequence as short and as plain as it can be while it still disagrees. */
#pragma once

#include "sequences/examiner.h"

/* How often a sequence disagreed in one way. */
struct rate_of_strikes {
	unsigned strikes, runs;
};

struct rate_of_strikes measure_strikes(struct examiner *examiner, const struct sequence *sequence,
				       const struct disagreement *like, unsigned runs);

/*
 * Each smaller sequence gets `tries` runs to disagree as `found` does. `found` is updated whenever
 * one is kept.
 */
void shrink(struct examiner *examiner, struct sequence *sequence, struct disagreement *found,
	    unsigned tries, uint64_t most_runs);
