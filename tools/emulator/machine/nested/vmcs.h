/* The virtual-machine control structure (SDM vol. 3, appendices B and C). */
#pragma once

#include "tools/emulator/machine/vcpu.h"

enum vmcs_field {
	/* The fields for ES, CS, SS, DS, FS, GS, LDTR and TR lie 2 apart from here. */
	GUEST_SELECTORS = 0x0800,
	HOST_SELECTORS = 0x0c00, /* The host has the same, without LDTR. */
	HOST_TR_SELECTOR = 0x0c0c,
	MSR_BITMAP = 0x2004,
	EXIT_MSR_STORES = 0x2006,
	EXIT_MSR_LOADS = 0x2008,
	ENTRY_MSR_LOADS = 0x200a,
	TSC_OFFSET = 0x2010,
	EPT_POINTER = 0x201a,
	GUEST_PHYSICAL_ADDRESS = 0x2400,
	GUEST_DEBUGCTL = 0x2802,
	GUEST_EFER = 0x2806,
	GUEST_PERF_GLOBAL_CTRL = 0x2808,
	GUEST_PDPTES = 0x280a,
	HOST_EFER = 0x2c02,
	HOST_PERF_GLOBAL_CTRL = 0x2c04,
	PIN_CONTROLS = 0x4000,
	PRIMARY_CONTROLS = 0x4002,
	EXCEPTION_BITMAP = 0x4004,
	PAGE_FAULT_MASK = 0x4006,
	PAGE_FAULT_MATCH = 0x4008,
	EXIT_CONTROLS = 0x400c,
	EXIT_MSR_STORE_COUNT = 0x400e,
	EXIT_MSR_LOAD_COUNT = 0x4010,
	ENTRY_CONTROLS = 0x4012,
	ENTRY_MSR_LOAD_COUNT = 0x4014,
	ENTRY_INTERRUPTION = 0x4016,
	ENTRY_ERROR_CODE = 0x4018,
	ENTRY_INSTRUCTION_LENGTH = 0x401a,
	SECONDARY_CONTROLS = 0x401e,
	INSTRUCTION_ERROR = 0x4400,
	EXIT_REASON = 0x4402,
	EXIT_INTERRUPTION = 0x4404,
	EXIT_ERROR_CODE = 0x4406,
	IDT_VECTORING = 0x4408,
	IDT_VECTORING_ERROR_CODE = 0x440a,
	EXIT_INSTRUCTION_LENGTH = 0x440c,
	GUEST_LIMITS = 0x4800, /* The order is the selectors', and then GDTR and IDTR. */
	GUEST_ACCESS_RIGHTS = 0x4814,
	GUEST_INTERRUPTIBILITY = 0x4824,
	GUEST_SYSENTER_CS = 0x482a,
	HOST_SYSENTER_CS = 0x4c00,
	CR0_MASK = 0x6000,
	CR4_MASK = 0x6002,
	CR0_SHADOW = 0x6004,
	CR4_SHADOW = 0x6006,
	EXIT_QUALIFICATION = 0x6400,
	GUEST_CR0 = 0x6800,
	GUEST_CR3 = 0x6802,
	GUEST_CR4 = 0x6804,
	GUEST_BASES = 0x6806, /* The order is that of the limits. */
	GUEST_DR7 = 0x681a,
	GUEST_RSP = 0x681c,
	GUEST_RIP = 0x681e,
	GUEST_RFLAGS = 0x6820,
	GUEST_SYSENTER_ESP = 0x6824,
	GUEST_SYSENTER_EIP = 0x6826,
	HOST_CR0 = 0x6c00,
	HOST_CR3 = 0x6c02,
	HOST_CR4 = 0x6c04,
	HOST_FS_BASE = 0x6c06,
	HOST_GS_BASE = 0x6c08,
	HOST_TR_BASE = 0x6c0a,
	HOST_GDTR_BASE = 0x6c0c,
	HOST_IDTR_BASE = 0x6c0e,
	HOST_SYSENTER_ESP = 0x6c10,
	HOST_SYSENTER_EIP = 0x6c12,
	HOST_RSP = 0x6c14,
	HOST_RIP = 0x6c16,
};

#define FIELD_HIGH_HALF BIT(0)
#define FIELD_INDEX	BITS(5, 1) /* The index has four more bits, which no field here needs. */
#define FIELD_TYPE	BITS(11, 10)
#define FIELD_WIDTH	BITS(14, 13)

#define PIN_INTERRUPT_EXITING BIT(0)
#define PIN_NMI_EXITING	      BIT(3)
#define PIN_VIRTUAL_NMIS      BIT(5)

#define INTERRUPT_WINDOW_EXITING BIT(2)
#define USE_TSC_OFFSET		 BIT(3)
#define HLT_EXITING		 BIT(7)
#define INVLPG_EXITING		 BIT(9)
#define MWAIT_EXITING		 BIT(10)
#define RDPMC_EXITING		 BIT(11)
#define CR3_LOAD_EXITING	 BIT(15)
#define CR3_STORE_EXITING	 BIT(16)
#define CR8_LOAD_EXITING	 BIT(19)
#define CR8_STORE_EXITING	 BIT(20)
#define NMI_WINDOW_EXITING	 BIT(22)
#define MOV_DR_EXITING		 BIT(23)
#define IO_EXITING		 BIT(24)
#define USE_MSR_BITMAP		 BIT(28)
#define MONITOR_EXITING		 BIT(29)
#define USE_SECONDARY_CONTROLS	 BIT(31)

#define USE_EPT		   BIT(1)
#define ENABLE_RDTSCP	   BIT(3)
#define UNRESTRICTED_GUEST BIT(7)

#define EXIT_SAVES_DEBUG	    BIT(2)
#define EXIT_TO_LONG_MODE	    BIT(9)
#define EXIT_LOADS_PERF_GLOBAL_CTRL BIT(12)
#define EXIT_ACKNOWLEDGES	    BIT(15)
#define EXIT_LOADS_EFER		    BIT(21)

#define ENTRY_LOADS_DEBUG	     BIT(2)
#define ENTRY_TO_LONG_MODE	     BIT(9)
#define ENTRY_LOADS_PERF_GLOBAL_CTRL BIT(13)
#define ENTRY_LOADS_EFER	     BIT(15)

enum exit_reason {
	REASON_EXCEPTION_OR_NMI = 0,
	REASON_INTERRUPT = 1,
	REASON_TRIPLE_FAULT = 2,
	REASON_INTERRUPT_WINDOW = 7,
	REASON_NMI_WINDOW = 8,
	REASON_CPUID = 10,
	REASON_HLT = 12,
	REASON_INVD = 13,
	REASON_INVLPG = 14,
	REASON_RDPMC = 15,
	REASON_VMCALL = 18,
	REASON_CONTROL_REGISTER = 28,
	REASON_DEBUG_REGISTER = 29,
	REASON_IO = 30,
	REASON_RDMSR = 31,
	REASON_WRMSR = 32,
	REASON_INVALID_STATE = 33,
	REASON_MWAIT = 36,
	REASON_MONITOR = 39,
	REASON_EPT_VIOLATION = 48,
	REASON_EPT_MISCONFIGURATION = 49,
	REASON_XSETBV = 55,
};

#define REASON_ENTRY_FAILED BIT(31)

#define VMCS_REVISION 1

/*
 * The SDM leaves the layout to the CPU. The header lies where the 16-bit exit-information fields
 * would, since there are none.
 */
struct vmcs {
	union {
		struct {
			uint32_t revision, abort;
			bool launched;
		};
		uint64_t fields[16][32];
	};
};

static inline uint64_t *vmcs_field(struct vmcs *vmcs, uint64_t encoding)
{
	unsigned group = field(encoding, FIELD_WIDTH) << 2 | field(encoding, FIELD_TYPE);

	return &vmcs->fields[group ^ 1][field(encoding, FIELD_INDEX)];
}

/* Names a field of the CPU's current VMCS. */
#define VMCS(cpu, encoding) (*vmcs_field((cpu)->nested.vmx.vmcs, encoding))

/* Performs the VM entry that follows a successful VMLAUNCH or VMRESUME. */
void vmx_enter(struct vcpu *cpu);
/* Performs a VM exit. `interruption` goes in the exit's interruption-information field. */
void vmx_leave(struct vcpu *cpu, uint32_t reason, uint64_t qualification, uint32_t interruption);
/* Performs a VM exit that the instruction at RIP caused. */
void vmx_leave_at_instruction(struct vcpu *cpu, uint32_t reason, uint64_t qualification);

/* For the exit of an instruction that uses a control register, of either guest. */
bool vmx_access_control_register(struct vcpu *cpu);
