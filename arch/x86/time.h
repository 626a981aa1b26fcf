/* Time, by the TSC. Compare readings of one CPU only. */
#pragma once

#include "lib/types.h"

/* RDTSC is not ordered against the instructions around it. */
static inline uint64_t tsc_read(void)
{
	uint32_t low;
	uint32_t high;

	__asm__ volatile("rdtsc" : "=a"(low), "=d"(high));
	return (uint64_t)high << 32 | low;
}

uint64_t tsc_khz(void);
/* What gave the frequency: pm_timer, firmware, cpuid, hpet, pit or assumed. */
const char *tsc_source(void);
uint64_t tsc_from_us(uint64_t microseconds);
uint64_t tsc_to_us(uint64_t ticks);

/* Spins, with PAUSE. */
void delay_us(uint64_t microseconds);

static inline uint64_t deadline_in_us(uint64_t microseconds)
{
	return tsc_read() + tsc_from_us(microseconds);
}

static inline bool deadline_passed(uint64_t deadline)
{
	return (int64_t)(tsc_read() - deadline) >= 0;
}

/* A reading of another clock, with the TSC at that moment. */
struct clock_sample {
	uint32_t ticks;
	uint64_t tsc;
};

/* Takes the quickest of a few readings, since an SMI or a preempted vCPU can skew the pair. */
struct clock_sample clock_sample(uint32_t (*read)(void));

/* Start-up. `firmware_khz` is what the firmware's own delay measured, or 0. */
void time_init(uint64_t firmware_khz);
