/* Workarounds for bugs in older versions of QEMU. None runs on a QEMU without the bug. */
#pragma once

#include "tools/emulator/machine/vcpu.h"

/* Call these around each run of a nested guest. The second may change the exit and the work. */
void flaws_before_nested_run(void);
void flaws_after_nested_run(struct vcpu *cpu, struct work *work);

/* Handles a #UD. Returns false unless the instruction is CMPXCHG8B or CMPXCHG16B. */
bool emulate_compare_exchange(struct vcpu *cpu, const struct instruction *instruction);
