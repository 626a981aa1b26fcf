/*
 * What CPUID promises of one CPU's core PMU. Everything above this speaks of counters and events,
 * not of vendors.
 *
 * A counter's number is its bit in the global registers: general counters from 0, fixed ones from
 * FIRST_FIXED. A set of counters is a mask of those bits.
 */
#pragma once

#include "pmu/identity.h"

#define FIRST_FIXED	 32
#define MAX_FIXED	 8 /* IA32_FIXED_CTR_CTRL has other uses above the fields of 8 counters. */
#define MAX_COUNTERS	 (FIRST_FIXED + MAX_FIXED)
#define GENERAL_COUNTERS MASK(FIRST_FIXED)
#define FIXED_COUNTERS	 (MASK(MAX_FIXED) << FIRST_FIXED)

enum pmu_interface {
	INTERFACE_NONE,
	INTERFACE_NETBURST, /* Netburst's and Nano's counters exist, but we do not drive them. */
	INTERFACE_NANO,
	INTERFACE_INTEL,
	INTERFACE_AMD_LEGACY,
	INTERFACE_AMD_CORE,
	INTERFACE_AMD_V2,
};

enum event {
	EVENT_INSTRUCTIONS,
	EVENT_BRANCHES,
	EVENT_CYCLES,
	EVENT_REFERENCE_CYCLES,
	EVENT_SLOTS,
	EVENT_SMIS,
	EVENT_SPECULATIVE_LOCKS,
	EVENT_CONDITIONALS,
	EVENT_KINDS,
};

enum automask {
	AUTOMASK_UNDOCUMENTED,
	AUTOMASK_YES,
	AUTOMASK_NO,
};

/* An MSR number of 0 means that there is no such register. */
struct global_registers {
	uint32_t control, status, status_reset, status_set, in_use;
};

struct capabilities {
	enum pmu_interface interface;
	unsigned version; /* The version, as Linux prints it. */
	unsigned general_count, fixed_count;
	uint64_t counters; /* The set of counters whose registers we know. */
	/* The counters that the SDM gives a bit in IA32_PERF_GLOBAL_INUSE. */
	uint64_t counters_in_leaf_a;
	uint64_t architectural_events; /* The events that are present, by their bits in leaf 0xA. */
	unsigned general_width, fixed_width;
	struct global_registers global;
	enum automask automask; /* whether delivering a PMI masks LVTPC */
	bool has_perf_capabilities;
	bool has_tsx_force_abort;
	bool has_counter_aliases;
	/* The driver sets these from IA32_PERF_CAPABILITIES, unless the interface implies them. */
	bool full_width_writes;
	bool can_freeze_in_smm;
	uint32_t ibs; /* IBS_CAP_ bits; 0 without IBS */
	struct {
		uint64_t code;	   /* event and unit mask, as in an event select */
		uint64_t counters; /* the counters that may count the event */
	} events[EVENT_KINDS];
};

struct capabilities capabilities_decode(const struct identity *cpu, cpuid_reader read);

const char *interface_name(enum pmu_interface interface);
const char *event_name(enum event event);

static inline bool is_fixed(unsigned counter)
{
	return counter >= FIRST_FIXED;
}
