/* AMD's SVM for the guest, with nested paging and the next RIP. nested.h describes the functions.
 */
#pragma once

#include "tools/emulator/machine/vcpu.h"

/* Call this at a write to EFER. */
void svm_enable(struct vcpu *cpu, bool enabled);

void svm_load_controls(struct vcpu *cpu);
void svm_store_controls(struct vcpu *cpu);
void svm_deliver_pending(struct vcpu *cpu);
void svm_await_pending(struct vcpu *cpu);
bool svm_handles_exit(struct vcpu *cpu);
bool svm_claims_exception(struct vcpu *cpu, const struct interruption *exception, uint64_t address);
