/* Guarded access to the PMU's MSRs, and how firmware left them. */
#pragma once

#include "arch/x86/percpu.h"
#include "pmu/pmu.h"

/* The registers as firmware left them. */
struct boot_state {
	uint64_t selects[FIRST_FIXED], counts[MAX_COUNTERS];
	uint64_t fixed_control, global_control, global_status, misc_enable;
	uint64_t enabled;   /* The counters whose own enable was set. */
	uint64_t reclaimed; /* The enabled counters that firmware has since started again. */
	uint64_t smis;
	bool has_smi_count;
};

const struct boot_state *this_boot(void);
const struct pmu *pmu_of(unsigned cpu);

/*
 * These are for registers that must exist. An access that faults is survived and noted in
 * this_pmu()->fault, and a read then returns 0.
 */
uint64_t pmu_read(uint32_t msr);
void pmu_write(uint32_t msr, uint64_t value);
