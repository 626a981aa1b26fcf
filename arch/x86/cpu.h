/* Control registers, flags and single instructions. Assembly may include this for the constants. */
#pragma once

#include "lib/types.h"

#define CR0_PE BIT(0)
#define CR0_MP BIT(1)
#define CR0_ET BIT(4)
#define CR0_NE BIT(5)
#define CR0_WP BIT(16)
#define CR0_PG BIT(31)
/* Caches on, x87 and SSE usable. */
#define CR0_KERNEL (CR0_PE | CR0_MP | CR0_ET | CR0_NE | CR0_WP | CR0_PG)

#define CR4_PAE	       BIT(5)
#define CR4_MCE	       BIT(6)
#define CR4_PCE	       BIT(8) /* This allows RDPMC in ring 3, and is clear at the start. */
#define CR4_OSFXSR     BIT(9)
#define CR4_OSXMMEXCPT BIT(10)
#define CR4_LA57       BIT(12)
#define CR4_OSXSAVE    BIT(18)

#define RFLAGS_FIXED BIT(1)
#define RFLAGS_IF    BIT(9)

#ifndef __ASSEMBLER__

#define CONTROL_REGISTER(name) \
	static inline uint64_t name##_read(void) \
	{ \
		uint64_t value; \
		__asm__ volatile("mov %%" #name ", %0" : "=r"(value)); \
		return value; \
	} \
	static inline void name##_write(uint64_t value) \
	{ \
		__asm__ volatile("mov %0, %%" #name : : "r"(value) : "memory"); \
	}

/* cr0_read(), cr0_write(value) and so on. */
CONTROL_REGISTER(cr0)
CONTROL_REGISTER(cr2)
CONTROL_REGISTER(cr3)
CONTROL_REGISTER(cr4)

static inline uint64_t rflags_read(void)
{
	uint64_t flags;

	__asm__ volatile("pushfq; pop %0" : "=r"(flags) : : "memory");
	return flags;
}

/* Every loop that waits should call this. */
static inline void cpu_pause(void)
{
	__asm__ volatile("pause" : : : "memory");
}

/* Sleeps until an interrupt has been handled. Interrupts must be off, and are off on return. */
static inline void cpu_wait_for_interrupt(void)
{
	__asm__ volatile("sti; hlt; cli" : : : "memory");
}

static inline NORETURN void cpu_halt_forever(void)
{
	for (;;)
		__asm__ volatile("cli; hlt");
}

/* Start-up: gives the running CPU its per-CPU data, tables and control registers. */
void cpu_init(unsigned index);

/* Loads the tables and control registers again, after firmware has had the CPU. */
void cpu_reload(unsigned index);

#endif
