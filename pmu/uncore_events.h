/*
 * Events with which to try AMD's shared counters, as values of their controls without the enable
 * bit.
 */
#pragma once

#include "pmu/identity.h"

#define UMC_MEMORY_CLOCKS 0x0
#define DF_CHANNELS_TRIED 4 /* Only these channels' event numbers fit in the low byte. */

struct uncore_event {
	uint64_t code;
	uint64_t channel_step; /* added for each further memory channel */
};

/* The data fabric's event comes from server manuals, and an empty channel counts nothing. */
struct uncore_event df_event(const struct identity *cpu, cpuid_reader read);
uint64_t l3_event(const struct identity *cpu);
