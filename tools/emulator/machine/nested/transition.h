/* What entering and leaving a nested guest have in common on SVM and VMX. */
#pragma once

#include "tools/emulator/machine/vcpu.h"

/* Delivers the event that the hypervisor injects, if `information` is valid. */
void inject_into_nested(struct vcpu *cpu, uint32_t information, uint32_t error_code,
			unsigned length);

/*
 * Makes the hypervisor the guest again; its registers are the caller's job. Returns the event
 * that was being delivered as in an injection field, which is 0 if there was none.
 */
uint32_t leave_nested(struct vcpu *cpu);

/*
 * Returns the length of the instruction that has just been intercepted, or 0 if it is unreadable.
 */
unsigned intercepted_length(struct vcpu *cpu);

/* Whether a bit of a hypervisor's bitmap is set. A bit outside RAM counts as set. */
bool bitmap_has(uint64_t bitmap, uint64_t bit);
