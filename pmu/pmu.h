/* All that is known about the running CPU's PMU, and guarded access to its MSRs. */
#pragma once

#include "arch/x86/percpu.h"
#include "pmu/capabilities.h"
#include "pmu/errata.h"
#include "pmu/registers.h"
#include "pmu/units.h"

struct msr_fault {
	uint32_t msr; /* 0 if there was none */
	bool writing;
	uint64_t value;
};

/* The registers as firmware left them. */
struct boot_state {
	uint64_t selects[FIRST_FIXED];
	uint64_t fixed_control, global_control, global_status, misc_enable;
	uint64_t enabled; /* the counters whose own enable was set */
	uint64_t smis;
	bool has_smi_count;
};

struct pmu {
	struct identity cpu;
	uint64_t microcode;
	struct capabilities caps;
	struct boot_state boot;
	struct unit units[UNIT_KINDS];
	/* Checks keep to these: the enumerated counters that hold a value and are ours alone. */
	uint64_t usable;
	uint64_t reclaimed;	 /* counters that firmware programmed again */
	uint64_t ring3_overhead; /* instructions counted for a visit that does no work */
	bool drops_events;	 /* long runs count short, so no small effect can be measured */
	struct msr_fault fault;	 /* the first since pmu_forget_fault() */
};

extern PER_CPU(struct pmu, cpu_pmu);

static inline struct pmu *this_pmu(void)
{
	return this_cpu(cpu_pmu);
}

static inline bool is_amd(void)
{
	return this_pmu()->cpu.vendor == VENDOR_AMD;
}

static inline bool is_guest(void)
{
	return this_pmu()->cpu.is_guest;
}

static inline const char *erratum(enum erratum which)
{
	return erratum_of(&this_pmu()->cpu, which);
}

/* Once on each CPU: reads CPUID, saves the boot state, and only then stops all counters. */
void pmu_discover(void);

/* Leaves no source armed, no interrupt pending and no handler set, whatever state it finds. */
void pmu_quiesce(void);

/*
 * Firmware that ran a counter at boot may start it again. Call this while ours are stopped: it
 * takes any such counter out of `usable`, and says whether there was one.
 */
bool pmu_yield_to_firmware(bool patiently);

/* For registers that must exist. A fault is survived, reads as 0, and is kept in `fault`. */
uint64_t pmu_read(uint32_t msr);
void pmu_write(uint32_t msr, uint64_t value);
void pmu_forget_fault(void);
