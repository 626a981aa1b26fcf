/* The control of a check that passes when no PMI comes. */
#pragma once

#include "harness/check.h"

/*
 * Makes the check inconclusive unless a plain overflow of this counter, in this ring, interrupts.
 * This changes the check's subject.
 */
void need_plain_pmi(struct check *check, unsigned counter, uint64_t ring);
