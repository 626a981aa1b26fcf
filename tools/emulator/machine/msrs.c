/* RDMSR, WRMSR and RDPMC. An MSR that neither the model nor this file knows raises #GP. */
#include "tools/emulator/machine/exits.h"
#include "tools/emulator/machine/host.h"
#include "tools/emulator/machine/interrupts.h"
#include "tools/emulator/machine/journal.h"
#include "tools/emulator/machine/nested/svm.h"
#include "tools/emulator/machine/nested/vmx.h"
#include "tools/emulator/machine/world.h"

#define MSR_LENGTH 2

#define IA32_TSC	   0x10
#define IA32_BIOS_SIGN_ID  0x8b /* AMD's patch level too */
#define IA32_TSC_DEADLINE  0x6e0
#define X2APIC_MSRS	   0x100
#define MSR_FS_BASE	   0xc0000100
#define MSR_KERNEL_GS_BASE 0xc0000102

#define MICROCODE_REVISION UINT64_C(1)

static void pass_msrs(uint32_t first, uint32_t last)
{
	for (uint32_t msr = first; msr <= last; msr++)
		world_pass_msr(msr);
}

/*
 * The guest gets the MSRs that VMSAVE and VMLOAD switch, except IA32_SYSENTER_CS, which
 * system_calls.c clears behind its back.
 */
void msrs_start(void)
{
	pass_msrs(IA32_SYSENTER_CS + 1, IA32_SYSENTER_EIP);
	pass_msrs(MSR_STAR, MSR_SFMASK);
	pass_msrs(MSR_FS_BASE, MSR_KERNEL_GS_BASE);
}

static bool access_on_host(struct access *access)
{
	if (access->write)
		host_wrmsr(access->address, access->value);
	else
		access->value = host_rdmsr(access->address);
	return true;
}

/* QEMU needs EFER.SVME in every VMCB, so the guest's own SVME is kept in `nested.enabled`. */
static bool access_efer(struct vcpu *cpu, struct access *access)
{
	const uint64_t writable = EFER_SCE | EFER_LME | EFER_NXE;
	uint64_t svm = has(&cpu->type->spec, HAS_AMD | HAS_VIRTUALISATION) ? EFER_SVME : 0;
	struct vmcb *vmcb = cpu->vmcb;

	access->refused = access->write ? access->value & ~(writable | EFER_LMA | svm) : 0;
	if (access->refused)
		return false;
	if (access->write) {
		vmcb->efer = (vmcb->efer & ~writable) | (access->value & writable);
		if (svm && !cpu->nested.active)
			svm_enable(cpu, access->value & svm);
	}
	access->value = (vmcb->efer & ~EFER_SVME) | (cpu->nested.enabled ? svm : 0);
	return true;
}

static bool access_deadline(struct lapic *lapic, struct access *access)
{
	bool in_use = lapic->registers[LAPIC_LVT_TIMER] & LVT_TIMER_DEADLINE;

	if (access->write && in_use)
		lapic->timer_due = access->value ? access->value : NEVER;
	access->value = in_use && lapic->timer_due != NEVER ? lapic->timer_due : 0;
	return true;
}

static bool access_x2apic(struct vcpu *cpu, struct access *access)
{
	unsigned reg = access->address - MSR_X2APIC;

	if (!lapic_is_x2apic(&cpu->lapic))
		return false;
	if (!access->write)
		return apic_read(cpu, reg, &access->value);
	if (apic_write(cpu, reg, access->value))
		return true;
	access->refused = lapic_refused_bits(reg, access->value);
	return false;
}

static bool access_machine_msr(struct vcpu *cpu, struct access *access)
{
	switch (access->address) {
	case IA32_TSC:
		access->value = clock_of(cpu) + cpu->nested.tsc_offset;
		return !access->write;
	case IA32_APIC_BASE:
		if (access->write) {
			access->refused = lapic_refused_base_bits(&cpu->lapic, access->value);
			return lapic_write_base(&cpu->lapic, access->value);
		}
		access->value = cpu->lapic.base;
		return true;
	case IA32_BIOS_SIGN_ID:
		access->value = MICROCODE_REVISION << (has(&cpu->type->spec, HAS_AMD) ? 0 : 32);
		return true;
	case IA32_TSC_DEADLINE:
		return access_deadline(&cpu->lapic, access);
	case MSR_EFER:
		return access_efer(cpu, access);
	case IA32_SYSENTER_CS ... IA32_SYSENTER_EIP:
	case MSR_STAR ... MSR_SFMASK:
	case MSR_FS_BASE ... MSR_KERNEL_GS_BASE:
		return access_on_host(access);
	case MSR_TSC_AUX:
		access_leniently(access, &cpu->tsc_aux, UINT32_MAX);
		host_wrmsr(MSR_TSC_AUX, cpu->tsc_aux);
		return true;
	default:
		return vmx_access_msr(cpu, access) || plain_msr_access(cpu, access);
	}
}

bool access_msr(struct vcpu *cpu, struct access *access)
{
	if (within(access->address, MSR_X2APIC, X2APIC_MSRS))
		return access_x2apic(cpu, access);
	pmu_access(&cpu->pmu, access);
	return access->result == ACCESS_OPEN ? access_machine_msr(cpu, access)
					     : access->result == ACCESS_DONE;
}

static bool access_counter(struct vcpu *cpu, struct access *access)
{
	pmu_access(&cpu->pmu, access);
	return access->result == ACCESS_DONE;
}

static inline void carry_out(struct vcpu *cpu, struct access *access,
			     bool (*perform)(struct vcpu *, struct access *))
{
	if (!(journal_mode ? journal_access(cpu, access, perform) : perform(cpu, access))) {
		deliver_exception(cpu, VECTOR_GP, 0);
		return;
	}
	if (!access->write)
		set_edx_eax(cpu, access->value);
	vcpu_complete_trapped(cpu, MSR_LENGTH, COST_SIMPLE, TRAPPED_MSR);
}

void emulate_msr(struct vcpu *cpu, bool write)
{
	struct access access = {
		.address = cpu->gprs[RCX],
		.write = write,
		.value = write ? cpu->gprs[RDX] << 32 | (uint32_t)cpu->gprs[RAX] : 0,
	};

	carry_out(cpu, &access, access_msr);
}

void emulate_rdpmc(struct vcpu *cpu, bool unprivileged)
{
	struct access access = {
		.address = cpu->gprs[RCX], .rdpmc = true, .unprivileged = unprivileged};

	carry_out(cpu, &access, access_counter);
}
