/* What a CPU keeps for a hypervisor in the guest, and for that hypervisor's own, nested guest. */
#pragma once

#include "tools/emulator/machine/svm.h"

struct vmcs;

/* What VMRUN saves of the hypervisor, and #VMEXIT of the nested guest. */
struct svm_registers {
	struct segment es, cs, ss, ds, gdtr, idtr;
	uint64_t efer, cr0, cr3, cr4, rflags, rip, rsp, rax;
	uint8_t cpl;
};

struct nested {
	bool enabled;	       /* EFER.SVME or CR4.VMXE */
	bool active;	       /* The nested guest is running, in the CPU's own VMCB. */
	bool holds_interrupts; /* GIF is clear, or interrupts cause exits. */
	bool has_own_tpr, has_own_nmis;
	bool nmi_blocked;    /* The nested guest's own NMIs are blocked. */
	uint64_t page_table; /* the hypervisor's NPT or EPT while it applies, else 0 */
	uint64_t tsc_offset;
	uint64_t polled_rip, polls; /* This many exits in a row came from one read of a port. */
	uint64_t slow_rip;	    /* The port read at this address polls, and has been slowed. */
	union {
		struct {
			struct vmcb *control;
			struct svm_registers hypervisor;
		} svm;
		struct {
			bool on;
			struct vmcs *vmcs;
		} vmx;
	};
};
