/*
 * The running CPU's local APIC. All CPUs are in the same mode. While checks run, the TPR keeps out
 * every vector below VECTOR_CHECK_FIRST, and every LVT entry starts masked, but for the timer's and
 * a thermal entry that firmware uses.
 * Assembly may include this for the constants.
 */
#pragma once

#include "lib/types.h"

/* Registers, by their xAPIC offset. */
#define APIC_ID		   0x020
#define APIC_VERSION	   0x030
#define APIC_TPR	   0x080
#define APIC_EOI	   0x0b0
#define APIC_SVR	   0x0f0
#define APIC_ISR	   0x100
#define APIC_IRR	   0x200
#define APIC_LVT_CMCI	   0x2f0
#define APIC_ICR	   0x300
#define APIC_ICR_HIGH	   0x310
#define APIC_LVT_TIMER	   0x320
#define APIC_LVT_THERMAL   0x330
#define APIC_LVTPC	   0x340
#define APIC_LVT_LINT0	   0x350
#define APIC_LVT_LINT1	   0x360
#define APIC_LVT_ERROR	   0x370
#define APIC_TIMER_INITIAL 0x380
#define APIC_TIMER_CURRENT 0x390
#define APIC_TIMER_DIVIDE  0x3e0
/* AMD's extended space. */
#define APIC_EXT_LVT(n) (0x500 + 0x10 * (n))

/* The ISR or IRR word that holds a vector, as bit vector % 32. */
#define APIC_VECTOR_WORD(base, vector) ((base) + 0x10 * ((vector) / 32))
#define X2APIC_MSR(reg)		       (0x800 + ((reg) >> 4))

#define APIC_BASE_X2APIC BIT(10)
#define APIC_BASE_ENABLE BIT(11)
#define APIC_SVR_ENABLE	 BIT(8)

#define LVT_VECTOR	   0xff
#define LVT_MODE	   0x700
#define LVT_FIXED	   0x000
#define LVT_NMI		   0x400
#define LVT_PENDING	   BIT(12) /* delivery status, read-only */
#define LVT_MASKED	   BIT(16)
#define LVT_TIMER_PERIODIC BIT(17)
/* This masks in NMI mode: a masked entry in fixed mode with vector 0 may log an APIC error. */
#define LVT_PARKED (LVT_MASKED | LVT_NMI)

#define ICR_FIXED	 0x000
#define ICR_NMI		 0x400
#define ICR_INIT	 0x500
#define ICR_STARTUP	 0x600
#define ICR_BUSY	 BIT(12)
#define ICR_ASSERT	 BIT(14)
#define ICR_SELF	 0x40000
#define ICR_ALL_BUT_SELF 0xc0000

#ifndef __ASSEMBLER__

uint32_t apic_read(unsigned reg);
void apic_write(unsigned reg, uint32_t value);

/*
 * These are for registers that may be missing, and return false on a fault. Only x2APIC mode
 * faults.
 */
bool apic_try_read(unsigned reg, uint32_t *value);
bool apic_try_write(unsigned reg, uint32_t value);

bool apic_is_x2apic(void);
/* Where a register is in xAPIC mode; NULL in x2APIC mode. */
volatile uint32_t *apic_mmio_address(unsigned reg);
uint32_t apic_id(void);

/* LVTPC as this CPU had it before the kernel masked it. */
uint32_t apic_boot_lvtpc(void);

void apic_eoi(void);
void apic_send(uint32_t destination, uint32_t command);
void apic_send_self(unsigned vector);
void apic_send_self_nmi(void);

/* The timer belongs to the guard, so call guard_rearm() when done. Long times are cut to fit. */
void apic_timer_start(unsigned vector, uint64_t microseconds, bool periodic);
void apic_timer_stop(void);

/*
 * Leaves no vector from VECTOR_CHECK_FIRST up in service or pending. Mask the sources first. A
 * pending interrupt goes to its handler, and does not count as a stray if it has none.
 */
void apic_drain(void);

#endif
