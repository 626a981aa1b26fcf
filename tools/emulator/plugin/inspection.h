/* Counts the details that the model asks for in a run, and rings its alarms. */
#pragma once

#include "tools/emulator/plugin/blocks.h"

/* `block` has just been added to the tally, and has led to this offset in a page. */
void inspect_ending(const struct block *block, bool as_expected, uint64_t target);
/* Calls inspect_ending() for a block that has led to `next`, and fetches `next`. */
void inspect_passage(const struct block *block, bool as_expected, const struct block *next);
/* Hooks the accesses of the instruction at `offset` in block `index`. */
void inspect_accesses(struct qemu_instruction *instruction, uint64_t index, uint64_t offset);
/*
 * Hooks a CLFLUSH. QEMU does not give its address, which is known only if the next access uses it.
 */
void inspect_flush(struct qemu_instruction *instruction, bool is_used_next);
/* Call this before each run, once the mailbox describes the run. */
void inspection_enter(uint64_t cpu);
