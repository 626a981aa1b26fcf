/* RDMSR, WRMSR and RDPMC. An MSR that neither the model nor this file knows raises #GP. */
#include "tools/emulator/machine/exits.h"
#include "tools/emulator/machine/host.h"
#include "tools/emulator/machine/interrupts.h"
#include "tools/emulator/machine/world.h"

#define MSR_LENGTH 2

#define IA32_TSC	   0x10
#define IA32_APIC_BASE	   0x1b
#define IA32_BIOS_SIGN_ID  0x8b /* AMD's patch level too */
#define IA32_MTRRCAP	   0xfe
#define IA32_SYSENTER_CS   0x174
#define IA32_SYSENTER_EIP  0x176
#define IA32_MISC_ENABLE   0x1a0
#define IA32_PAT	   0x277
#define IA32_MTRR_DEF_TYPE 0x2ff
#define IA32_TSC_DEADLINE  0x6e0
#define MSR_X2APIC	   0x800
#define X2APIC_MSRS	   0x100
#define MSR_STAR	   0xc0000081
#define MSR_SFMASK	   0xc0000084
#define MSR_FS_BASE	   0xc0000100
#define MSR_KERNEL_GS_BASE 0xc0000102
#define MSR_NB_CFG	   0xc001001f

#define MISC_FAST_STRINGS      BIT(0)
#define MISC_PERFMON_AVAILABLE BIT(7)
#define MISC_NO_BTS_OR_PEBS    BITS(12, 11)
#define MICROCODE_REVISION     UINT64_C(1)

/* MSRs that only hold a value; the CPU keeps the bits that differ from the value at reset. */
static const struct {
	uint32_t msr;
	uint64_t needs, at_reset;
} plain[PLAIN_MSRS] = {
	[PLAIN_NB_CFG] = {MSR_NB_CFG, HAS_AMD, 0},
	{IA32_PAT, 0, 0x0007040600070406},
	{IA32_MTRRCAP, 0, 0},
	{IA32_MTRR_DEF_TYPE, 0, 0x806},
	{IA32_MISC_ENABLE, HAS_INTEL | HAS_HYPERVISOR, MISC_FAST_STRINGS},
	{IA32_MISC_ENABLE, HAS_INTEL,
	 MISC_FAST_STRINGS | MISC_PERFMON_AVAILABLE | MISC_NO_BTS_OR_PEBS},
};

static void pass_msrs(uint32_t first, uint32_t last)
{
	for (uint32_t msr = first; msr <= last; msr++)
		world_pass_msr(msr);
}

/* These are the ones that VMSAVE and VMLOAD switch. */
void msrs_start(void)
{
	pass_msrs(IA32_SYSENTER_CS, IA32_SYSENTER_EIP);
	pass_msrs(MSR_STAR, MSR_SFMASK);
	pass_msrs(MSR_FS_BASE, MSR_KERNEL_GS_BASE);
}

static bool access_plain(struct vcpu *cpu, struct access *access)
{
	for (unsigned i = 0; i < PLAIN_MSRS; i++) {
		if (plain[i].msr != access->address || !has(&cpu->type->spec, plain[i].needs))
			continue;
		if (access->write)
			cpu->plain_msrs[i] = access->value ^ plain[i].at_reset;
		access->value = cpu->plain_msrs[i] ^ plain[i].at_reset;
		return true;
	}
	return false;
}

static bool access_efer(struct vmcb *vmcb, struct access *access)
{
	const uint64_t writable = EFER_SCE | EFER_LME | EFER_NXE;

	if (access->write && (access->value & ~(writable | EFER_LMA)))
		return false;
	if (access->write)
		vmcb->efer = (vmcb->efer & ~writable) | (access->value & writable);
	access->value = vmcb->efer & ~EFER_SVME;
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

	return lapic_is_x2apic(&cpu->lapic) &&
	       (access->write ? apic_write(cpu, reg, access->value)
			      : apic_read(cpu, reg, &access->value));
}

static bool access_machine_msr(struct vcpu *cpu, struct access *access)
{
	switch (access->address) {
	case IA32_TSC:
		access->value = clock_of(cpu);
		return !access->write;
	case IA32_APIC_BASE:
		if (access->write)
			return lapic_write_base(&cpu->lapic, access->value);
		access->value = cpu->lapic.base;
		return true;
	case IA32_BIOS_SIGN_ID:
		access->value = MICROCODE_REVISION << (has(&cpu->type->spec, HAS_AMD) ? 0 : 32);
		return true;
	case IA32_TSC_DEADLINE:
		return access_deadline(&cpu->lapic, access);
	case MSR_EFER:
		return access_efer(cpu->vmcb, access);
	case MSR_TSC_AUX:
		access_leniently(access, &cpu->tsc_aux, UINT32_MAX);
		host_wrmsr(MSR_TSC_AUX, cpu->tsc_aux);
		return true;
	default:
		return access_plain(cpu, access);
	}
}

static void finish(struct vcpu *cpu, const struct access *access, bool succeeded)
{
	if (!succeeded) {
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

	if (within(access.address, MSR_X2APIC, X2APIC_MSRS)) {
		finish(cpu, &access, access_x2apic(cpu, &access));
		return;
	}
	pmu_access(&cpu->pmu, &access);
	finish(cpu, &access,
	       access.result == ACCESS_OPEN ? access_machine_msr(cpu, &access)
					    : access.result == ACCESS_DONE);
}

void emulate_rdpmc(struct vcpu *cpu, bool unprivileged)
{
	struct access access = {
		.address = cpu->gprs[RCX], .rdpmc = true, .unprivileged = unprivileged};

	pmu_access(&cpu->pmu, &access);
	finish(cpu, &access, access.result == ACCESS_DONE);
}
