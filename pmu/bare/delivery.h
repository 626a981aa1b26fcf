/* A PMI's way from LVTPC to a handler. */
#pragma once

#include "arch/x86/interrupts.h"
#include "pmu/sampling.h"

#define VECTOR_PMI   VECTOR_CHECK_FIRST
#define VECTOR_TIMER (VECTOR_CHECK_FIRST + 1) /* for borrowers of the APIC timer */

/* How long Linux waits for an NMI after it has stopped a counter (amd_pmu_wait_on_overflow). */
#define PMI_SETTLE_US 50
/* An interrupt that is known to be due is lost if it takes this long, 200 times PMI_SETTLE_US. */
#define PMI_PATIENCE_US 10000

unsigned delivery_vector(enum delivery delivery);
/* Returns the unmasked value of LVTPC for that delivery. */
uint32_t delivery_lvt(enum delivery delivery);

void delivery_mask(void);

/* Gives an interrupt that is on its way the time to arrive. */
void delivery_settle(void);

/* Whether a PMI with the fixed vector has reached the APIC, which keeps it waiting. */
bool delivery_is_held(void);

/* Masks LVTPC, takes what is pending or in service, and removes our handlers. */
void delivery_close(void);
