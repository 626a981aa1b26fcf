/*
 * The start of the answer, for the screen and for pmuprobe-linux. It matches what `pmuprobe show`
 * gives for the same log. Each function adds to a sentence, and needs signs_see() to have had the
 * log.
 */
#pragma once

#include "harness/answer/wording.h"

/* A finished run's headline, such as "FAIL: counter 0 wrapped and no PMI came (pmi_every_n)". */
void say_headline(struct sentence *text, const struct outcome *outcome,
		  const struct options *asked);
void say_tally(struct sentence *text, const struct outcome *outcome);
/* Says the figures of the headline's failure, and names the other checks that failed. */
void say_first_figures(struct sentence *text, const struct outcome *outcome);
/* If no finding explains the headline's failure, names the layer and says how to repeat it. */
void say_unknown_cause(struct sentence *text, const struct outcome *outcome);
/* Returns the first note which says that the unit `core` does not work, or NULL. */
const struct note *broken_core(const struct outcome *outcome);
