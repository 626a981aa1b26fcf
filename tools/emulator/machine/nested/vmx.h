/*
 * Intel's VMX for the guest, made of QEMU's SVM: as much as KVM needs to run with EPT, unrestricted
 * guests and virtual NMIs. nested.h describes the functions.
 */
#pragma once

#include "tools/emulator/machine/vcpu.h"

/* Returns false unless the access reads one of VMX's capability MSRs. */
bool vmx_access_msr(const struct vcpu *cpu, struct access *access);
bool vmx_emulate_instruction(struct vcpu *cpu, const struct instruction *instruction);

void vmx_load_controls(struct vcpu *cpu);
void vmx_deliver_pending(struct vcpu *cpu);
void vmx_await_pending(struct vcpu *cpu);
bool vmx_handles_exit(struct vcpu *cpu);
bool vmx_claims_exception(struct vcpu *cpu, const struct interruption *exception, uint64_t address);
