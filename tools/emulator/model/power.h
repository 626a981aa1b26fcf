/* Sleep states, and the counters that follow them: APERF, MPERF, IRPERF and energy. */
#pragma once

#include "tools/emulator/model/counters.h"

#define CSTATE_PORT  0x413
#define CSTATE_PORTS 8
/* The clock runs on for this long after the request to sleep, and IBS counts its cycles. */
#define SLEEP_ENTRY_TICKS 1000

#define CSTATE_CC6_ENABLES (BIT(6) | BIT(14) | BIT(22))

struct power {
	bool asleep;
	bool core_powers_down; /* Every thread of the core has asked for CC6. */
	uint64_t sleep_began, sleep_rip;
	uint64_t irperf, irperf_reads, aperf_offset, mperf_offset;
	uint64_t cstate_config;
};

void power_reset(struct pmu *pmu);
bool power_decode(const struct pmu *pmu, struct access *access);
void power_access(struct pmu *pmu, struct access *access);

static inline uint64_t microseconds(const struct pmu_spec *spec, uint64_t count)
{
	return count * spec->tsc_hz / 1000000;
}
