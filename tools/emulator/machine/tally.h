/*
 * Exact counts. QEMU's clock counts each round of a REP and some instructions that fault, and knows
 * no branches. The plugin's tally of the blocks that ran mends the first two, and adds the third.
 */
#pragma once

#include "tools/emulator/machine/vcpu.h"

/* How many of QEMU's instructions may run without passing `limit`. */
uint64_t tally_budget(struct vcpu *cpu, const struct work *limit);
/* Returns the work of the run that has just ended, in which QEMU counted `counted` instructions. */
struct work tally_work(struct vcpu *cpu, bool user, uint64_t counted);
/* The rounds that the REP at RIP is sure to take, none of which retires anything. */
uint64_t rounds_ahead(struct vcpu *cpu);
/* Whether this exit can come after a block has run to its end, with RIP at the next one's start. */
bool may_follow_a_block(uint64_t exit);
