/* One local APIC's registers and priorities. Routing between APICs is the machine's job. */
#pragma once

#include "tools/emulator/model/spec.h"

#define LAPIC_ADDRESS  0xfee00000
#define LAPIC_STRIDE   16
#define IA32_APIC_BASE 0x1b
#define MSR_X2APIC     0x800

/* xAPIC offset / 16, which is also the x2APIC MSR less 0x800. */
enum lapic_register {
	LAPIC_ID = 0x02,
	LAPIC_VERSION = 0x03,
	LAPIC_TPR = 0x08,
	LAPIC_PPR = 0x0a,
	LAPIC_EOI = 0x0b,
	LAPIC_LDR = 0x0d,
	LAPIC_DFR = 0x0e,
	LAPIC_SVR = 0x0f,
	LAPIC_ISR = 0x10,
	LAPIC_TMR = 0x18,
	LAPIC_IRR = 0x20,
	LAPIC_ESR = 0x28,
	LAPIC_ICR = 0x30,
	LAPIC_ICR_HIGH = 0x31,
	LAPIC_LVT_TIMER = 0x32,
	LAPIC_LVT_THERMAL = 0x33,
	LAPIC_LVT_PMC = 0x34,
	LAPIC_LVT_LINT0 = 0x35,
	LAPIC_LVT_LINT1 = 0x36,
	LAPIC_LVT_ERROR = 0x37,
	LAPIC_TIMER_INITIAL = 0x38,
	LAPIC_TIMER_CURRENT = 0x39,
	LAPIC_TIMER_DIVIDE = 0x3e,
	LAPIC_SELF_IPI = 0x3f,
	LAPIC_EXTENDED_FEATURES = 0x40,
	LAPIC_EXTENDED_CONTROL = 0x41,
	LAPIC_LVT_EXTENDED = 0x50,
	LAPIC_REGISTERS = 0x54,
};

#define LAPIC_EXTENDED_LVTS (LAPIC_REGISTERS - LAPIC_LVT_EXTENDED)

#define LVT_VECTOR	   BITS(7, 0)
#define LVT_MODE	   BITS(10, 8)
#define LVT_MASKED	   BIT(16)
#define LVT_TIMER_PERIODIC BIT(17)
#define LVT_TIMER_DEADLINE BIT(18)
#define SVR_ENABLE	   BIT(8)
#define APIC_BASE_BSP	   BIT(8)
#define APIC_BASE_X2APIC   BIT(10)
#define APIC_BASE_ENABLE   BIT(11)
#define PRIORITY_CLASS	   BITS(7, 4)

enum delivery_mode {
	MODE_FIXED = 0,
	MODE_LOWEST_PRIORITY = 1,
	MODE_NMI = 4,
	MODE_INIT = 5,
	MODE_STARTUP = 6,
};

struct vector_set {
	uint64_t words[4];
};

struct lapic {
	const struct pmu_spec *spec;
	uint32_t id;
	bool nmi_pending; /* One NMI is held, and further ones collapse into it. */
	bool nmi_blocked; /* NMIs are blocked from a delivery to the next IRET. */
	uint64_t base;
	uint64_t timer_due; /* on the CPU's clock, or NEVER */
	struct vector_set requested, in_service;
	uint32_t errors;
	uint64_t lvtpc_writes;
	uint32_t registers[LAPIC_REGISTERS];
};

static inline bool lapic_is_x2apic(const struct lapic *lapic)
{
	return lapic->base & APIC_BASE_X2APIC;
}

/* Gives the APIC its state after INIT, which keeps the ID and the mode. */
void lapic_init(struct lapic *lapic);

/* These return false where x2APIC mode raises #GP. A write to the ICR only stores it. */
bool lapic_read(struct lapic *lapic, unsigned reg, uint64_t now, uint32_t *value);
bool lapic_write(struct lapic *lapic, unsigned reg, uint64_t now, uint32_t value);
bool lapic_write_base(struct lapic *lapic, uint64_t value);
/* These return the bits of a value that make such a write raise #GP. */
uint64_t lapic_refused_bits(unsigned reg, uint64_t value);
uint64_t lapic_refused_base_bits(const struct lapic *lapic, uint64_t value);

/* Takes a fixed interrupt or an NMI, described as in the low bits of an LVT entry or the ICR. */
void lapic_accept(struct lapic *lapic, uint32_t message);
/* Interrupts through an LVT entry. Returns false if the entry is masked. */
bool lapic_signal(struct lapic *lapic, unsigned lvt);

/* The vector that waits and outranks those in service, or 0. The TPR may still hold it back. */
unsigned lapic_waiting_vector(const struct lapic *lapic);
/* Returns the highest vector in service, or 0. */
unsigned lapic_vector_in_service(const struct lapic *lapic);
bool lapic_tpr_allows(const struct lapic *lapic, unsigned vector);
bool lapic_would_interrupt(const struct lapic *lapic, unsigned vector);
void lapic_begin_service(struct lapic *lapic, unsigned vector);

void lapic_timer_start(struct lapic *lapic, uint64_t now);
uint32_t lapic_timer_count(const struct lapic *lapic, uint64_t now);
/* Call when `now` has reached timer_due. */
void lapic_timer_expire(struct lapic *lapic, uint64_t now);
