/*
 * What the host tool places in QEMU's memory before the emulator starts. The writer is
 * tools/pmuprobe/emulation/machine/config.py, field for field.
 */
#pragma once

#include "tools/emulator/model/spec.h"

/*
 * The guest's RAM lies at QEMU's address 0, and the emulator above it. The page tables that a
 * hypervisor in the guest makes for its own guests therefore hold true addresses.
 */
#define CONFIG_ADDRESS 0x74000000

#define MAX_CPUS       1280
#define MAX_CORE_TYPES 4
#define MAX_LEAVES     512

#define PORT_PM1_EVENTS	 0x600
#define PORT_PM1_CONTROL 0x604
#define PORT_PM_TIMER	 0x608

#define ANY_SUBLEAF UINT32_MAX

struct cpuid_leaf {
	uint32_t leaf, subleaf;
	struct cpuid_values values;
};

struct core_type {
	struct pmu_spec spec;
	uint64_t leaf_count;
	struct cpuid_leaf leaves[MAX_LEAVES];
};

struct cpu_place {
	uint32_t apic_id, core, core_type;
};

enum journal_mode {
	JOURNAL_OFF = 0,
	JOURNAL_TRACE = 1, /* The journal only observes, and changes no count. */
	/* The journal also sees every exception and IRET, and the host can stop the guest. */
	JOURNAL_ACCOUNT = 2,
};

struct config {
	uint64_t entry, entry_rax, entry_rbx, entry_rsi;
	uint64_t entry_cr3; /* If entry_cr3 is not 0, the kernel starts in long mode. */
	uint64_t ram_size;
	uint64_t cpu_count;
	uint64_t starts_in_x2apic;
	uint64_t measured_from;	 /* Code from this address up is a user's snippet; 0 means none. */
	uint64_t runs_linux;	 /* Linux gets COM2 and the host's streams. */
	uint64_t com1_is_nested; /* A nested guest uses COM1 with no exit to its hypervisor. */
	/* pmuprobe is the guest, or the nested guest. Its timed waits count no laps. */
	uint64_t runs_own_kernel;
	uint64_t journal_mode;
	uint64_t is_pc;	      /* The guest gets machine/devices/pc.h. This needs JOURNAL_ACCOUNT. */
	uint64_t is_debugged; /* GDB is served. This needs JOURNAL_ACCOUNT. */
	struct fault_choice choice;
	struct core_type core_types[MAX_CORE_TYPES];
	struct cpu_place cpus[MAX_CPUS];
};

#define config ((const struct config *)CONFIG_ADDRESS)
