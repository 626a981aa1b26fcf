#pragma once

#include "lib/types.h"

#define CPUID_HYPERVISOR_BASE 0x40000000U
#define CPUID_EXTENDED_BASE   0x80000000U

struct cpuid {
	uint32_t eax, ebx, ecx, edx;
};

/*
 * Returns zeros for a leaf above this CPU's maximum, where hardware may answer with another leaf's
 * data. Leaves 0x4xxxxxxx are zeros without a hypervisor, and are passed on unchecked with one.
 */
struct cpuid cpuid(uint32_t leaf, uint32_t subleaf);

/* This needs no per-CPU data, but is only for leaves that every x86-64 CPU has. */
static inline struct cpuid cpuid_unchecked(uint32_t leaf, uint32_t subleaf)
{
	struct cpuid answer;

	__asm__ volatile("cpuid"
			 : "=a"(answer.eax), "=b"(answer.ebx), "=c"(answer.ecx), "=d"(answer.edx)
			 : "a"(leaf), "c"(subleaf));
	return answer;
}

/* Start-up: unlocks and reads the running CPU's highest leaves, and returns its leaf 1. */
struct cpuid cpuid_init(void);
