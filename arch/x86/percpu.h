/*
 * Variables of which each CPU has its own copy.
 *
 * The linker gathers them into a template that is never used itself. A CPU's GS base is its copy
 * minus the template, in both rings, so assembly reaches them as %gs:name(%rip). There is no
 * SWAPGS.
 */
#pragma once

#include "lib/cpus.h"
#include "lib/types.h"

/*
 * The variable starts as zero. `static` or `extern` may go before it, and the type may be an array,
 * as in char[16].
 */
#define PER_CPU(type, name) __attribute__((section(".bss.percpu"))) __typeof__(type) name

/* Pointers to this CPU's copy and to another's. */
#define this_cpu(name)	    ((__typeof__(&(name)))percpu_address(&(name), this_cpu_offset()))
#define on_cpu(name, index) ((__typeof__(&(name)))percpu_address(&(name), percpu_offsets[index]))

extern uintptr_t percpu_offsets[MAX_CPUS];
extern PER_CPU(uintptr_t, percpu_own_offset);
extern PER_CPU(unsigned, percpu_own_index);

static inline uintptr_t this_cpu_offset(void)
{
	uintptr_t offset;

	__asm__("mov %%gs:percpu_own_offset(%%rip), %0" : "=r"(offset));
	return offset;
}

static inline void *percpu_address(const volatile void *in_template, uintptr_t offset)
{
	/* The compiler must not conclude that the sum still points into the template. */
	__asm__("" : "+r"(in_template));
	return (void *)((uintptr_t)in_template + offset);
}

/* Started CPUs are numbered from 0, the boot CPU, with no gaps. Lost ones keep their number. */
static inline unsigned cpu_index(void)
{
	return *this_cpu(percpu_own_index);
}

unsigned cpu_count(void);
uint32_t cpu_apic_id(unsigned index);

/*
 * Start-up: percpu_create() gives CPU `index` a fresh copy, or returns false without memory.
 * percpu_load() makes that copy the running CPU's.
 */
bool percpu_create(unsigned index);
void percpu_load(unsigned index);
