/*
 * What the host tool places in QEMU's memory before the emulator starts. The writer is
 * tools/pmuprobe/emulator/config.py, field for field.
 */
#pragma once

#include "tools/emulator/model/spec.h"

#define CONFIG_ADDRESS 0x4000000
#define GUEST_RAM_BASE 0x40000000 /* where guest-physical 0 lies in QEMU's memory */
#define GUEST_RAM_SIZE 0x40000000

#define MAX_CPUS       1280
#define MAX_CORE_TYPES 4
#define MAX_LEAVES     512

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

struct config {
	uint64_t entry, entry_eax, entry_ebx; /* the multiboot hand-over */
	uint64_t cpu_count;
	uint64_t starts_in_x2apic;
	uint64_t always_trace;
	struct fault_choice choice;
	struct core_type core_types[MAX_CORE_TYPES];
	struct cpu_place cpus[MAX_CPUS];
};

#define config ((const struct config *)CONFIG_ADDRESS)
