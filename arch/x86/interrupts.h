/* Each CPU has its own IDT and handlers. Assembly may include this for the vectors. */
#pragma once

#include "arch/x86/cpu.h"
#include "lib/types.h"

#define VECTOR_NMI	  2
#define VECTOR_BP	  3
#define VECTOR_UD	  6
#define VECTOR_DF	  8
#define VECTOR_GP	  13
#define VECTOR_PF	  14
#define VECTOR_MC	  18
#define EXCEPTION_VECTORS 32

#define VECTOR_PIC_BASE	   0x20
#define VECTOR_USER_RETURN 0x80
#define VECTOR_CHECK_FIRST 0xe0 /* The checks may use these sixteen vectors. */
#define VECTOR_CHECK_LAST  0xef
/* This is a priority class above the checks' vectors, so that a missing EOI cannot block it. */
#define VECTOR_DEADLINE 0xf0
#define VECTOR_WAKE	0xf1
#define VECTOR_ALARM	0xf2
#define VECTOR_SPURIOUS 0xff
#define VECTORS		256

#ifndef __ASSEMBLER__

/* What a handler changes here takes effect when it returns. */
struct trap_frame {
	uint64_t r15, r14, r13, r12, r11, r10, r9, r8, rdi, rsi, rbp, rbx, rdx, rcx, rax;
	uint64_t vector, error_code;
	uint64_t rip, cs, rflags, rsp, ss;
};

typedef void (*trap_handler)(struct trap_frame *frame);

/*
 * Sets this CPU's handler for a vector. It runs with interrupts off and sends its own EOI. NULL
 * restores the default, which counts a stray and sends an EOI where one is due.
 */
void set_handler(unsigned vector, trap_handler handler);

/*
 * Points this CPU's interrupt gate straight at assembly, which ends with IRETQ. NULL restores the
 * path to the handler. The NMI keeps its own stack.
 */
void set_gate(unsigned vector, void (*entry)(void));

/* These count the interrupts that this CPU has taken with no handler set, since it started. */
uint64_t stray_interrupts(void);
uint64_t stray_nmis(void);

static inline void irq_enable(void)
{
	__asm__ volatile("sti" : : : "memory");
}

static inline void irq_disable(void)
{
	__asm__ volatile("cli" : : : "memory");
}

/* Disables interrupts, and returns whether they were on, for irq_restore(). */
static inline bool irq_save(void)
{
	bool enabled = rflags_read() & RFLAGS_IF;

	irq_disable();
	return enabled;
}

static inline void irq_restore(bool enabled)
{
	if (enabled)
		irq_enable();
	else
		irq_disable();
}

#endif
