/* The bare driver with no hardware: a unit says what each trial brings. */
#pragma once

#include "arch/x86/apic.h"
#include "arch/x86/guard.h"
#include "arch/x86/msr.h"
#include "arch/x86/user.h"
#include "fake_machine.h"
#include "pmu/bare/trial.h"

/* A process may not touch the interrupt flag. */
#define irq_save()	     false
#define irq_restore(enabled) (void)(enabled)

#define FAKE_WIDTH 48

static struct {
	struct boot_state boot;
	struct cpuid every_leaf;
	struct {
		uint32_t number;
		uint64_t value;
	} msrs[8];
	bool writes_fault;
	uint64_t pmc, status;
	bool timer_is_set;
	trap_handler handler;
	struct trial *trial; /* the latest to be opened */
	/* Stands for the interrupts that come while a trial runs or waits. */
	void (*play)(struct trial *trial);
} bare;

/* GS is 0 in a process, so with these every CPU's copy is the template itself. */
uintptr_t percpu_offsets[MAX_CPUS];
PER_CPU(uintptr_t, percpu_own_offset);
PER_CPU(unsigned, percpu_own_index);

static inline void bare_start(struct identity cpu)
{
	fake_start(cpu);
	fake.pmu.ring3_overhead = FAKE_OVERHEAD;
	fake.pmu.caps.general_width = FAKE_WIDTH;
	memset(&bare, 0, sizeof(bare));
}

unsigned cpu_count(void)
{
	return 1;
}

uint32_t cpu_apic_id(unsigned index)
{
	return index;
}

struct cpuid cpuid(uint32_t leaf, uint32_t subleaf)
{
	(void)leaf, (void)subleaf;
	return bare.every_leaf;
}

const struct boot_state *this_boot(void)
{
	return &bare.boot;
}

static uint64_t *fake_msr(uint32_t msr)
{
	unsigned slot = 0;

	while (bare.msrs[slot].number && bare.msrs[slot].number != msr)
		slot++;
	bare.msrs[slot].number = msr;
	return &bare.msrs[slot].value;
}

uint64_t pmu_read(uint32_t msr)
{
	return *fake_msr(msr);
}

void pmu_write(uint32_t msr, uint64_t value)
{
	*fake_msr(msr) = value;
}

bool msr_write(uint32_t msr, uint64_t value)
{
	if (!bare.writes_fault)
		pmu_write(msr, value);
	return !bare.writes_fault;
}

bool pmc_read(uint32_t counter, uint64_t *value)
{
	(void)counter;
	*value = bare.pmc;
	return true;
}

uint64_t user_call(workload_function function, uint64_t a, uint64_t b)
{
	counters_run(fake.running, RING3, function, a, b);
	return 0;
}

void set_handler(unsigned vector, trap_handler handler)
{
	(void)vector;
	bare.handler = handler;
}

void apic_timer_start(unsigned vector, uint64_t microseconds, bool periodic)
{
	(void)vector, (void)microseconds, (void)periodic;
	bare.timer_is_set = true;
}

void guard_rearm(void)
{
	bare.timer_is_set = false;
}

void apic_eoi(void)
{
}

void apic_send_self_nmi(void)
{
}

void delivery_settle(void)
{
}

uint64_t counter_mask(unsigned counter)
{
	(void)counter;
	return MASK(FAKE_WIDTH);
}

uint32_t select_msr(unsigned counter)
{
	return IA32_PERFEVTSEL(counter);
}

uint32_t counter_msr(unsigned counter)
{
	return IA32_PMC(counter);
}

void counter_write(unsigned counter, uint64_t value)
{
	fake.values[counter] = value;
}

void counter_arm(unsigned counter, uint64_t events)
{
	fake.values[counter] = -events;
}

bool counter_wrapped(unsigned counter, uint64_t value)
{
	(void)counter;
	return (int64_t)value >= 0;
}

void counter_enable(unsigned counter, bool enabled)
{
	fake.running = (fake.running & ~BIT(counter)) | (enabled ? BIT(counter) : 0);
}

uint64_t counter_control(unsigned counter)
{
	return fake.selects[counter];
}

uint64_t counters_enabled(uint64_t counters)
{
	return fake.running & counters;
}

void counters_start(uint64_t counters)
{
	fake.running = counters;
}

void counters_stop(void)
{
	fake.running = 0;
}

uint64_t status_read(void)
{
	return bare.status;
}

void trial_open(struct trial *trial)
{
	trial->cap = trial->cap ?: DEFAULT_TRIAL_CAP;
	bare.trial = trial;
}

bool trial_await(const struct trial *trial, unsigned interrupts)
{
	if (bare.play)
		bare.play((struct trial *)trial);
	return trial->interrupts >= interrupts;
}

void trial_run(struct trial *trial, uint64_t ring, uint64_t instructions)
{
	(void)ring, (void)instructions;
	trial_await(trial, 0);
}

void trial_close(void)
{
	counters_reset();
}
