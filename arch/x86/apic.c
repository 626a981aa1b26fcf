#include "arch/x86/apic.h"

#include "arch/x86/apic_setup.h"
#include "arch/x86/msr.h"
#include "arch/x86/time.h"
#include "arch/x86/trap.h"

#define XAPIC_ID_SHIFT	  24
#define ICR_BUSY_LIMIT_US 1000

#define CALIBRATION_US 250
/* If the timer does not move in calibration, assume 1 GHz divided by 16, so that waits err long. */
#define ASSUMED_TIMER_KHZ 62500

/* Each vector may have one interrupt in service and one pending. This leaves room to spare. */
#define DRAIN_ROUNDS 128

static volatile uint8_t *xapic_window;
static uint64_t timer_khz = ASSUMED_TIMER_KHZ;

void apic_use_window(volatile void *window)
{
	xapic_window = window;
}

bool apic_is_x2apic(void)
{
	return !xapic_window;
}

volatile uint32_t *apic_mmio_address(unsigned reg)
{
	return xapic_window ? (volatile uint32_t *)(xapic_window + reg) : NULL;
}

/* The window takes only whole 32-bit MOVs, so the compiler gets no say in the instruction. */
bool apic_try_read(unsigned reg, uint32_t *value)
{
	if (xapic_window) {
		__asm__ volatile("movl (%1), %0"
				 : "=r"(*value)
				 : "r"(xapic_window + reg)
				 : "memory");
		return true;
	}
	uint64_t wide;
	bool done = msr_read(X2APIC_MSR(reg), &wide);

	*value = (uint32_t)wide;
	return done;
}

bool apic_try_write(unsigned reg, uint32_t value)
{
	if (!xapic_window)
		return msr_write(X2APIC_MSR(reg), value);
	__asm__ volatile("movl %0, (%1)" : : "r"(value), "r"(xapic_window + reg) : "memory");
	return true;
}

uint32_t apic_read(unsigned reg)
{
	uint32_t value;

	apic_try_read(reg, &value);
	return value;
}

void apic_write(unsigned reg, uint32_t value)
{
	apic_try_write(reg, value);
}

uint32_t apic_id(void)
{
	return apic_read(APIC_ID) >> (xapic_window ? XAPIC_ID_SHIFT : 0);
}

void apic_eoi(void)
{
	apic_write(APIC_EOI, 0);
}

void apic_send(uint32_t destination, uint32_t command)
{
	command |= ICR_ASSERT;
	if (!xapic_window) {
		/* This WRMSR does not serialise: the target could miss what was just stored. */
		__asm__ volatile("mfence; lfence" : : : "memory");
		msr_write(X2APIC_MSR(APIC_ICR), (uint64_t)destination << 32 | command);
		return;
	}
	bool interrupts = irq_save();
	uint64_t deadline = deadline_in_us(ICR_BUSY_LIMIT_US);

	while (apic_read(APIC_ICR) & ICR_BUSY && !deadline_passed(deadline))
		cpu_pause();
	if (!(command & ICR_ALL_BUT_SELF))
		apic_write(APIC_ICR_HIGH, destination << XAPIC_ID_SHIFT);
	apic_write(APIC_ICR, command);
	irq_restore(interrupts);
}

void apic_send_self(unsigned vector)
{
	apic_send(0, ICR_SELF | ICR_FIXED | vector);
}

/* The shorthand for "self" is valid with fixed delivery only. */
void apic_send_self_nmi(void)
{
	apic_send(apic_id(), ICR_NMI);
}

void apic_timer_start(unsigned vector, uint64_t microseconds, bool periodic)
{
	uint64_t ticks = MIN(microseconds, UINT32_MAX) * timer_khz / 1000;

	apic_write(APIC_LVT_TIMER, vector | (periodic ? LVT_TIMER_PERIODIC : 0));
	apic_write(APIC_TIMER_INITIAL, (uint32_t)MAX(1, MIN(ticks, UINT32_MAX)));
}

void apic_timer_stop(void)
{
	apic_write(APIC_TIMER_INITIAL, 0);
}

static uint32_t timer_elapsed(void)
{
	return UINT32_MAX - apic_read(APIC_TIMER_CURRENT);
}

void apic_timer_calibrate(void)
{
	apic_write(APIC_TIMER_INITIAL, UINT32_MAX);
	struct clock_sample first = clock_sample(timer_elapsed);

	delay_us(CALIBRATION_US);
	struct clock_sample last = clock_sample(timer_elapsed);
	uint64_t khz = (last.ticks - first.ticks) * tsc_khz() / MAX(1, last.tsc - first.tsc);

	apic_timer_stop();
	if (khz)
		timer_khz = khz;
}

void apic_drain(void)
{
	bool interrupts = irq_save();

	trap_excuse_strays(true);
	for (unsigned round = 0; round < DRAIN_ROUNDS; round++) {
		if (apic_read(APIC_VECTOR_WORD(APIC_ISR, VECTOR_CHECK_FIRST)))
			apic_eoi();
		else if (apic_read(APIC_VECTOR_WORD(APIC_IRR, VECTOR_CHECK_FIRST)))
			__asm__ volatile("sti; nop; pause; cli" : : : "memory");
		else
			break;
	}
	trap_excuse_strays(false);
	irq_restore(interrupts);
}
