/* What sampler.c and its handler, sampler_entry.S, share. Each field is 64 bits wide. */
#pragma once

#define SAMPLER_COUNTER_MSR  0
#define SAMPLER_COUNTER_MASK 8
#define SAMPLER_TOP_BIT	     16
#define SAMPLER_PERIOD	     24
#define SAMPLER_CONTROL_MSR  32
#define SAMPLER_FROZEN	     40
#define SAMPLER_THAWED	     48
#define SAMPLER_RESET_MSR    56
#define SAMPLER_STATUS_BIT   64
#define SAMPLER_APIC	     72
#define SAMPLER_LVT	     80
#define SAMPLER_NEXT	     88
#define SAMPLER_LAST	     96
#define SAMPLER_MERGED	     104
#define SAMPLER_ECHO_UNTIL   112
#define SAMPLER_RELOADED     120
#define SAMPLER_DUPLICATE    128
#define SAMPLER_SPURIOUS     136
#define SAMPLER_SIZE	     144

#define SAMPLE_SIZE 16
/* After this many interrupts that no overflow explains, the handler leaves LVTPC masked. */
#define MAX_EMPTY_PMIS 256

#ifndef __ASSEMBLER__

#include "arch/x86/percpu.h"
#include "pmu/ledger.h"

struct sampler_state {
	uint64_t counter_msr, counter_mask, top_bit, period;
	/* The global control, and its values inside and outside the handler. */
	uint64_t control_msr, frozen, thawed;
	uint64_t reset_msr, status_bit;
	uintptr_t apic; /* the xAPIC's page */
	uint64_t lvt;
	struct pmi_sample *next, *last;
	uint64_t merged;
	/* An empty interrupt within this many events of a reload counts as a duplicate. */
	uint64_t echo_until;
	uint64_t reloaded; /* the value last written to the counter; 0 before the first */
	uint64_t duplicate, spurious;
};

_Static_assert(sizeof(struct sampler_state) == SAMPLER_SIZE, "the offsets above");
_Static_assert(offsetof(struct sampler_state, next) == SAMPLER_NEXT, "the offsets above");
_Static_assert(sizeof(struct pmi_sample) == SAMPLE_SIZE, "the handler's stride");

extern PER_CPU(volatile struct sampler_state, sampler_state);

/* One handler for each case, so that none spends instructions on choosing. */
extern void (*const sampler_entries[2][2][2])(void); /* [global][x2apic][fixed vector] */

#endif
