#include "arch/x86/time.h"

#include "arch/x86/acpi_tables.h"
#include "arch/x86/cpu.h"
#include "arch/x86/cpuid.h"
#include "arch/x86/io.h"
#include "arch/x86/memory.h"

/* With no clock to measure against, guess high, so that every wait errs long. */
#define ASSUMED_KHZ	  5000000
#define MIN_PLAUSIBLE_KHZ 1000
#define MAX_PLAUSIBLE_KHZ 20000000
/* This limit, about ten days, keeps deadlines comparable by subtraction. */
#define LONGEST_WAIT_US (UINT64_MAX / MAX_PLAUSIBLE_KHZ)

/* Half a millisecond at 4 GHz: 1,800 ticks of the PM timer. */
#define CALIBRATION_TSC_TICKS BIT(21)
#define SAMPLE_TRIES	      3

#define PM_TIMER_HZ   3579545
#define PM_TIMER_BITS 24 /* Some timers have 32 bits, of which the low 24 serve as well. */

#define CPUID_TSC_RATIO 0x15
#define CPUID_FREQUENCY 0x16

#define HPET_SIZE	1024
#define HPET_PERIOD	(0x04 / 4) /* in femtoseconds */
#define HPET_CONFIG	(0x10 / 4)
#define HPET_COUNTER	(0xf0 / 4)
#define HPET_ENABLE	BIT(0)
#define HPET_MAX_PERIOD 100000000
#define FEMTOSECONDS	1000000000000000

#define PIT_HZ		 1193182
#define PIT_BITS	 16
#define PIT_CHANNEL_2	 0x42
#define PIT_COMMAND	 0x43
#define PIT_LATCH_2	 0x80
#define PIT_COUNT_DOWN_2 0xb0 /* mode 0, low byte then high byte */
#define PORT_B		 0x61
#define PORT_B_GATE_2	 0x01
#define PORT_B_NMI_MASKS 0x0c

static uint64_t khz = ASSUMED_KHZ;
static const char *source = "assumed";

static struct acpi_address pm_timer;
static volatile uint32_t *clock_registers;

uint64_t tsc_khz(void)
{
	return khz;
}

const char *tsc_source(void)
{
	return source;
}

uint64_t tsc_from_us(uint64_t microseconds)
{
	return MIN(microseconds, LONGEST_WAIT_US) * khz / 1000;
}

uint64_t tsc_to_us(uint64_t ticks)
{
	return ticks / khz * 1000 + ticks % khz * 1000 / khz;
}

static void spin_until(uint64_t deadline)
{
	while (!deadline_passed(deadline))
		cpu_pause();
}

void delay_us(uint64_t microseconds)
{
	spin_until(deadline_in_us(microseconds));
}

struct clock_sample clock_sample(uint32_t (*read)(void))
{
	struct clock_sample best = {0};
	uint64_t quickest = UINT64_MAX;

	for (int i = 0; i < SAMPLE_TRIES; i++) {
		uint64_t before = tsc_read();
		uint32_t ticks = read();
		uint64_t took = tsc_read() - before;

		if (took < quickest) {
			quickest = took;
			best = (struct clock_sample){ticks, before + took / 2};
		}
	}
	return best;
}

/* The TSC's rate against a clock that counts up; 0 if that one stands still. */
static uint64_t measure_khz(uint32_t (*read)(void), uint64_t hz, unsigned bits)
{
	struct clock_sample first = clock_sample(read);

	spin_until(first.tsc + CALIBRATION_TSC_TICKS);
	struct clock_sample last = clock_sample(read);
	uint64_t ticks = (last.ticks - first.ticks) & MASK(bits);

	return ticks ? (last.tsc - first.tsc) * hz / ticks / 1000 : 0;
}

static uint32_t pm_timer_read(void)
{
	return pm_timer.space == ACPI_SPACE_IO ? inl((uint16_t)pm_timer.address) : *clock_registers;
}

static uint64_t khz_by_pm_timer(void)
{
	pm_timer = fadt_parse(acpi_bytes(acpi_table("FACP"))).pm_timer;
	if (!pm_timer.address)
		return 0;
	if (pm_timer.space == ACPI_SPACE_MEMORY) {
		clock_registers = mmio_map(pm_timer.address, sizeof(uint32_t));
		if (!clock_registers)
			return 0;
	}
	return measure_khz(pm_timer_read, PM_TIMER_HZ, PM_TIMER_BITS);
}

static uint64_t khz_by_cpuid(void)
{
	struct cpuid ratio = cpuid(CPUID_TSC_RATIO, 0);

	if (!ratio.eax || !ratio.ebx)
		return 0;
	/* Skylake and Kaby Lake leave the crystal out; their TSC runs at the base frequency. */
	if (!ratio.ecx)
		return (uint16_t)cpuid(CPUID_FREQUENCY, 0).eax * 1000UL;
	return (uint64_t)ratio.ecx * ratio.ebx / ratio.eax / 1000;
}

static uint32_t hpet_read(void)
{
	return clock_registers[HPET_COUNTER];
}

static uint64_t khz_by_hpet(void)
{
	clock_registers = mmio_map(hpet_address(acpi_bytes(acpi_table("HPET"))), HPET_SIZE);
	uint32_t period = clock_registers ? clock_registers[HPET_PERIOD] : 0;

	if (!period || period > HPET_MAX_PERIOD)
		return 0;
	uint32_t config = clock_registers[HPET_CONFIG];

	clock_registers[HPET_CONFIG] = config | HPET_ENABLE;
	uint64_t measured = measure_khz(hpet_read, FEMTOSECONDS / period, 32);

	clock_registers[HPET_CONFIG] = config;
	return measured;
}

static uint32_t pit_read(void)
{
	outb(PIT_COMMAND, PIT_LATCH_2);
	uint32_t low = inb(PIT_CHANNEL_2);

	return ~(low | (uint32_t)inb(PIT_CHANNEL_2) << 8);
}

static uint64_t khz_by_pit(void)
{
	outb(PORT_B, (inb(PORT_B) & PORT_B_NMI_MASKS) | PORT_B_GATE_2);
	outb(PIT_COMMAND, PIT_COUNT_DOWN_2);
	outb(PIT_CHANNEL_2, UINT8_MAX);
	outb(PIT_CHANNEL_2, UINT8_MAX);
	return measure_khz(pit_read, PIT_HZ, PIT_BITS);
}

static bool adopt(const char *name, uint64_t measured)
{
	if (measured < MIN_PLAUSIBLE_KHZ || measured > MAX_PLAUSIBLE_KHZ)
		return false;
	khz = measured;
	source = name;
	return true;
}

void time_init(uint64_t firmware_khz)
{
	if (adopt("pm_timer", khz_by_pm_timer()) || adopt("firmware", firmware_khz) ||
	    adopt("cpuid", khz_by_cpuid()) || adopt("hpet", khz_by_hpet()))
		return;
	adopt("pit", khz_by_pit());
}
