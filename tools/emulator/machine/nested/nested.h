/*
 * A hypervisor inside the guest, such as KVM, on AMD's SVM or Intel's VMX. Its guest runs in the
 * CPU's own VMCB, with its intercepts added to ours. An exit that it asked for goes to it, and the
 * others are handled like any guest's.
 */
#pragma once

#include "tools/emulator/machine/nested/shortcuts.h"
#include "tools/emulator/machine/nested/svm.h"
#include "tools/emulator/machine/nested/vmx.h"

static inline bool is_svm(const struct vcpu *cpu)
{
	return has(&cpu->type->spec, HAS_AMD);
}

static inline void nested_reset(struct vcpu *cpu)
{
	if (cpu->nested.enabled && is_svm(cpu))
		pmu_set_svm_mode(&cpu->pmu, false, false);
	cpu->nested = (struct nested){0};
}

/* Call these before and after each run. */
static inline void nested_load_controls(struct vcpu *cpu)
{
	if (cpu->nested.enabled)
		(is_svm(cpu) ? svm_load_controls : vmx_load_controls)(cpu);
}

static inline void nested_store_controls(struct vcpu *cpu)
{
	if (cpu->nested.enabled && is_svm(cpu))
		svm_store_controls(cpu);
}

/* Leaves the nested guest if its hypervisor wants to hear of an interrupt, or of a window for one.
 */
static inline void nested_deliver_pending(struct vcpu *cpu)
{
	(is_svm(cpu) ? svm_deliver_pending : vmx_deliver_pending)(cpu);
}

/* Asks for an exit once nested_deliver_pending() would have something to do. */
static inline void nested_await_pending(struct vcpu *cpu)
{
	if (cpu->nested.enabled)
		(is_svm(cpu) ? svm_await_pending : vmx_await_pending)(cpu);
}

/*
 * Returns true if the exit has been dealt with. Exceptions are left to nested_claims_exception(),
 * because the emulator first checks whether it caused them itself.
 */
static inline bool nested_handles_exit(struct vcpu *cpu)
{
	if (cpu->nested.active && deny_tpm(cpu))
		return true;
	return is_svm(cpu) ? cpu->nested.enabled && svm_handles_exit(cpu) : vmx_handles_exit(cpu);
}

static inline bool nested_claims_exception(struct vcpu *cpu, const struct interruption *exception,
					   uint64_t address)
{
	return (is_svm(cpu) ? svm_claims_exception : vmx_claims_exception)(cpu, exception, address);
}

/* Emulates a VMX instruction, which QEMU does not know. Returns false for any other. */
static inline bool nested_emulate_instruction(struct vcpu *cpu,
					      const struct instruction *instruction)
{
	return cpu->nested.enabled && !is_svm(cpu) && vmx_emulate_instruction(cpu, instruction);
}
