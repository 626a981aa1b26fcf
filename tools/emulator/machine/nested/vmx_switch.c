/* What a VM entry loads and a VM exit saves (SDM vol. 3, "VM Entries" and "VM Exits"). */
#include "tools/emulator/machine/exits.h"
#include "tools/emulator/machine/memory.h"
#include "tools/emulator/machine/nested/transition.h"
#include "tools/emulator/machine/nested/vmcs.h"
#include "tools/emulator/machine/outcome.h"

#define IA32_DEBUGCTL	      0x1d9
#define IA32_PERF_GLOBAL_CTRL 0x38f

#define RIGHTS_LOW	BITS(7, 0)
#define RIGHTS_HIGH	BITS(15, 12)
#define RIGHTS_UNUSABLE BIT(16)
#define ATTRIBUTES_HIGH BITS(11, 8)
#define TSS_BUSY	BIT(1)
#define TSS_AVAILABLE	(SEGMENT_PRESENT | 9)
#define TSS_LIMIT	0x67

#define BLOCKED_BY_STI	  BIT(0)
#define BLOCKED_BY_MOV_SS BIT(1)
#define BLOCKED_BY_NMI	  BIT(3)

#define PDPTES	  4
#define LONG_MODE (EFER_LME | EFER_LMA)

/* In the order of the VMCS's fields. */
enum segment_register {
	ES,
	CS,
	SS,
	DS,
	FS,
	GS,
	LDTR,
	TR,
	GDTR,
	IDTR,
	SEGMENT_REGISTERS,
};

struct msr_entry {
	uint32_t msr, reserved;
	uint64_t value;
};

static struct segment *segment_of(struct vmcb *vmcb, unsigned which)
{
	static const uint8_t place[] = {0, 1, 2, 3, 4, 5, 7, 9, 6, 8};

	return (struct segment *)((uint8_t *)vmcb + offsetof(struct vmcb, es)) + place[which];
}

static void load_guest_segments(struct vcpu *cpu)
{
	for (unsigned i = 0; i < SEGMENT_REGISTERS; i++) {
		struct segment *segment = segment_of(cpu->vmcb, i);
		uint64_t rights = i < GDTR ? VMCS(cpu, GUEST_ACCESS_RIGHTS + 2 * i) : 0;

		segment->selector = i < GDTR ? VMCS(cpu, GUEST_SELECTORS + 2 * i) : 0;
		segment->attributes = rights & RIGHTS_UNUSABLE
					      ? rights & SEGMENT_DPL
					      : with_field(rights & RIGHTS_LOW, ATTRIBUTES_HIGH,
							   field(rights, RIGHTS_HIGH));
		segment->limit = VMCS(cpu, GUEST_LIMITS + 2 * i);
		segment->base = VMCS(cpu, GUEST_BASES + 2 * i);
	}
	/* QEMU keeps TR as LTR found it, and aborts if it is marked busy. */
	cpu->vmcb->tr.attributes &= ~TSS_BUSY;
	cpu->vmcb->cpl = field(cpu->vmcb->ss.attributes, SEGMENT_DPL);
}

static void save_guest_segments(struct vcpu *cpu)
{
	for (unsigned i = 0; i < SEGMENT_REGISTERS; i++) {
		const struct segment *segment = segment_of(cpu->vmcb, i);
		uint64_t attributes = segment->attributes | (i == TR ? TSS_BUSY : 0);

		VMCS(cpu, GUEST_LIMITS + 2 * i) = segment->limit;
		VMCS(cpu, GUEST_BASES + 2 * i) = segment->base;
		if (i >= GDTR)
			continue;
		VMCS(cpu, GUEST_SELECTORS + 2 * i) = segment->selector;
		VMCS(cpu, GUEST_ACCESS_RIGHTS + 2 * i) =
			with_field(attributes & RIGHTS_LOW, RIGHTS_HIGH,
				   field(attributes, ATTRIBUTES_HIGH)) |
			(attributes & SEGMENT_PRESENT ? 0 : RIGHTS_UNUSABLE);
	}
}

static void load_host_segments(struct vcpu *cpu)
{
	struct vmcb *vmcb = cpu->vmcb;

	for (unsigned i = ES; i <= GS; i++) {
		uint16_t selector = VMCS(cpu, HOST_SELECTORS + 2 * i);

		*segment_of(vmcb, i) = flat_segment(selector, i == CS	 ? LONG_SEGMENT
							      : selector ? FLAT_SEGMENT
									 : 0);
	}
	vmcb->fs.base = VMCS(cpu, HOST_FS_BASE);
	vmcb->gs.base = VMCS(cpu, HOST_GS_BASE);
	vmcb->ldtr = (struct segment){0};
	vmcb->tr = (struct segment){VMCS(cpu, HOST_TR_SELECTOR), TSS_AVAILABLE, TSS_LIMIT,
				    VMCS(cpu, HOST_TR_BASE)};
	vmcb->gdtr = (struct segment){.limit = UINT16_MAX, .base = VMCS(cpu, HOST_GDTR_BASE)};
	vmcb->idtr = (struct segment){.limit = UINT16_MAX, .base = VMCS(cpu, HOST_IDTR_BASE)};
	vmcb->cpl = 0;
}

/*
 * Returns the MSR's value. On a #GP the emulation ends with a message, where a CPU would fail the
 * entry or shut down with no word on the cause.
 */
static uint64_t switch_msr(struct vcpu *cpu, uint32_t msr, bool write, uint64_t value)
{
	struct access access = {.address = msr, .write = write, .value = value};

	if (!access_msr(cpu, &access))
		end_fatally("a VM entry or exit on CPU %u faulted on MSR %#x, with the value %#lx",
			    cpu->index, msr, value);
	return access.value;
}

static void switch_listed_msrs(struct vcpu *cpu, enum vmcs_field list, enum vmcs_field count)
{
	for (uint64_t i = 0; i < VMCS(cpu, count); i++) {
		struct msr_entry *entry = guest_physical(VMCS(cpu, list) + i * sizeof(*entry));

		if (!entry)
			end_fatally("a VMCS on CPU %u lists MSRs outside RAM", cpu->index);
		if (list == EXIT_MSR_STORES)
			entry->value = switch_msr(cpu, entry->msr, false, 0);
		else
			switch_msr(cpu, entry->msr, true, entry->value);
	}
}

static void load_guest_registers(struct vcpu *cpu)
{
	uint64_t controls = VMCS(cpu, ENTRY_CONTROLS);
	struct vmcb *vmcb = cpu->vmcb;

	vcpu_save_segments(cpu);
	load_guest_segments(cpu);
	vmcb->sysenter_cs = VMCS(cpu, GUEST_SYSENTER_CS);
	vmcb->sysenter_esp = VMCS(cpu, GUEST_SYSENTER_ESP);
	vmcb->sysenter_eip = VMCS(cpu, GUEST_SYSENTER_EIP);
	vcpu_load_segments(cpu);
	vmcb->cr0 = VMCS(cpu, GUEST_CR0);
	vmcb->cr3 = VMCS(cpu, GUEST_CR3);
	vmcb->cr4 = VMCS(cpu, GUEST_CR4) & ~CR4_VMXE;
	vmcb->efer = controls & ENTRY_LOADS_EFER
			     ? VMCS(cpu, GUEST_EFER) | EFER_SVME
			     : (vmcb->efer & ~LONG_MODE) |
				       (controls & ENTRY_TO_LONG_MODE ? LONG_MODE : 0);
	vmcb->rip = VMCS(cpu, GUEST_RIP);
	vmcb->rflags = VMCS(cpu, GUEST_RFLAGS);
	cpu->gprs[RSP] = VMCS(cpu, GUEST_RSP);
	if (controls & ENTRY_LOADS_DEBUG) {
		vmcb->dr7 = VMCS(cpu, GUEST_DR7);
		switch_msr(cpu, IA32_DEBUGCTL, true, VMCS(cpu, GUEST_DEBUGCTL));
	}
	if (controls & ENTRY_LOADS_PERF_GLOBAL_CTRL)
		switch_msr(cpu, IA32_PERF_GLOBAL_CTRL, true, VMCS(cpu, GUEST_PERF_GLOBAL_CTRL));
	switch_listed_msrs(cpu, ENTRY_MSR_LOADS, ENTRY_MSR_LOAD_COUNT);
}

void vmx_enter(struct vcpu *cpu)
{
	uint64_t primary = VMCS(cpu, PRIMARY_CONTROLS), blocked = VMCS(cpu, GUEST_INTERRUPTIBILITY);
	bool uses_ept =
		(primary & USE_SECONDARY_CONTROLS) && (VMCS(cpu, SECONDARY_CONTROLS) & USE_EPT);
	struct nested *nested = &cpu->nested;

	nested->vmx.vmcs->launched = true;
	load_guest_registers(cpu);
	nested->active = true;
	nested->holds_interrupts =
		VMCS(cpu, PIN_CONTROLS) & (PIN_INTERRUPT_EXITING | PIN_NMI_EXITING);
	nested->has_own_nmis = VMCS(cpu, PIN_CONTROLS) & PIN_NMI_EXITING;
	nested->nmi_blocked = blocked & BLOCKED_BY_NMI;
	nested->page_table = uses_ept ? VMCS(cpu, EPT_POINTER) : 0;
	nested->tsc_offset = primary & USE_TSC_OFFSET ? VMCS(cpu, TSC_OFFSET) : 0;
	cpu->shadow = blocked & (BLOCKED_BY_STI | BLOCKED_BY_MOV_SS);
	/*
	 * With virtual NMIs, a real NMI causes an exit even if no IRET followed the previous one.
	 */
	cpu->lapic.nmi_blocked &= !(VMCS(cpu, PIN_CONTROLS) & PIN_VIRTUAL_NMIS);
	inject_into_nested(cpu, VMCS(cpu, ENTRY_INTERRUPTION), VMCS(cpu, ENTRY_ERROR_CODE),
			   VMCS(cpu, ENTRY_INSTRUCTION_LENGTH));
}

static void save_pdptes(struct vcpu *cpu)
{
	const struct vmcb *vmcb = cpu->vmcb;

	if (!(vmcb->cr0 & CR0_PG) || !(vmcb->cr4 & CR4_PAE) || (vmcb->efer & EFER_LMA))
		return;

	const uint64_t *entries = guest_mapped(cpu, vmcb->cr3 & PAE_TOP_ADDRESS, 0);

	for (unsigned i = 0; entries && i < PDPTES; i++)
		VMCS(cpu, GUEST_PDPTES + 2 * i) = entries[i] & ~PTE_ACCESSED;
}

static void save_guest_registers(struct vcpu *cpu)
{
	const struct vmcb *vmcb = cpu->vmcb;
	uint64_t shadow = vmcb->rflags & RFLAGS_IF ? BLOCKED_BY_STI : BLOCKED_BY_MOV_SS;

	vcpu_save_segments(cpu);
	save_guest_segments(cpu);
	save_pdptes(cpu);
	VMCS(cpu, GUEST_SYSENTER_CS) = vmcb->sysenter_cs;
	VMCS(cpu, GUEST_SYSENTER_ESP) = vmcb->sysenter_esp;
	VMCS(cpu, GUEST_SYSENTER_EIP) = vmcb->sysenter_eip;
	VMCS(cpu, GUEST_CR0) = vmcb->cr0;
	VMCS(cpu, GUEST_CR3) = vmcb->cr3;
	VMCS(cpu, GUEST_CR4) = vmcb->cr4 | CR4_VMXE;
	VMCS(cpu, GUEST_RIP) = vmcb->rip;
	VMCS(cpu, GUEST_RFLAGS) = vmcb->rflags;
	VMCS(cpu, GUEST_RSP) = cpu->gprs[RSP];
	VMCS(cpu, GUEST_INTERRUPTIBILITY) =
		(cpu->shadow ? shadow : 0) | (cpu->nested.nmi_blocked ? BLOCKED_BY_NMI : 0);
	VMCS(cpu, ENTRY_CONTROLS) = with_field(VMCS(cpu, ENTRY_CONTROLS), ENTRY_TO_LONG_MODE,
					       field(vmcb->efer, EFER_LMA));
	if (VMCS(cpu, EXIT_CONTROLS) & EXIT_SAVES_DEBUG) {
		VMCS(cpu, GUEST_DR7) = vmcb->dr7;
		VMCS(cpu, GUEST_DEBUGCTL) = switch_msr(cpu, IA32_DEBUGCTL, false, 0);
	}
}

static void load_host_registers(struct vcpu *cpu)
{
	uint64_t controls = VMCS(cpu, EXIT_CONTROLS);
	struct vmcb *vmcb = cpu->vmcb;

	load_host_segments(cpu);
	vmcb->sysenter_cs = VMCS(cpu, HOST_SYSENTER_CS);
	vmcb->sysenter_esp = VMCS(cpu, HOST_SYSENTER_ESP);
	vmcb->sysenter_eip = VMCS(cpu, HOST_SYSENTER_EIP);
	vcpu_load_segments(cpu);
	vmcb->cr0 = VMCS(cpu, HOST_CR0);
	vmcb->cr3 = VMCS(cpu, HOST_CR3);
	vmcb->cr4 = VMCS(cpu, HOST_CR4) & ~CR4_VMXE;
	vmcb->efer = (controls & EXIT_LOADS_EFER ? VMCS(cpu, HOST_EFER) : vmcb->efer) | LONG_MODE |
		     EFER_SVME;
	vmcb->rip = VMCS(cpu, HOST_RIP);
	vmcb->rflags = RFLAGS_ALWAYS;
	cpu->gprs[RSP] = VMCS(cpu, HOST_RSP);
	switch_msr(cpu, IA32_DEBUGCTL, true, 0);
	if (controls & EXIT_LOADS_PERF_GLOBAL_CTRL)
		switch_msr(cpu, IA32_PERF_GLOBAL_CTRL, true, VMCS(cpu, HOST_PERF_GLOBAL_CTRL));
	switch_listed_msrs(cpu, EXIT_MSR_LOADS, EXIT_MSR_LOAD_COUNT);
}

void vmx_leave(struct vcpu *cpu, uint32_t reason, uint64_t qualification, uint32_t interruption)
{
	VMCS(cpu, EXIT_REASON) = reason;
	VMCS(cpu, EXIT_QUALIFICATION) = qualification;
	VMCS(cpu, EXIT_INTERRUPTION) = interruption;
	VMCS(cpu, ENTRY_INTERRUPTION) &= ~INJECT_VALID;
	if (cpu->hand_over == HAND_OVER_INTERRUPTION)
		VMCS(cpu, EXIT_INSTRUCTION_LENGTH) = cpu->handed_over.length;
	save_guest_registers(cpu);
	VMCS(cpu, IDT_VECTORING_ERROR_CODE) = cpu->handed_over.error_code;
	VMCS(cpu, IDT_VECTORING) = leave_nested(cpu);
	cpu->nested.holds_interrupts = false;
	switch_listed_msrs(cpu, EXIT_MSR_STORES, EXIT_MSR_STORE_COUNT);
	load_host_registers(cpu);
}

void vmx_leave_at_instruction(struct vcpu *cpu, uint32_t reason, uint64_t qualification)
{
	VMCS(cpu, EXIT_INSTRUCTION_LENGTH) = intercepted_length(cpu);
	vmx_leave(cpu, reason, qualification, 0);
}
