#include "sequences/bare/turns.h"

#include "arch/x86/apic.h"
#include "arch/x86/smp.h"
#include "arch/x86/smp_start.h"
#include "harness/platform.h"
#include "pmu/bare/delivery.h"
#include "pmu/bare/pmu.h"

#define VECTOR_TURN (VECTOR_TIMER + 1)

/*
 * Only the IPI's handler sets this flag, so that no IPI is left to land in the middle of a
 * sequence.
 */
static PER_CPU(volatile bool, is_woken);
static volatile bool has_ended, wants_init;
static unsigned partner;

unsigned partner_cpu(void)
{
	unsigned chosen = 0;

	for (unsigned cpu = 1; cpu < cpu_count(); cpu++) {
		if (cpu_is_online(cpu) && pmu_of(cpu)->cpu.core_type != pmu_of(0)->cpu.core_type)
			return cpu;
		chosen = chosen || !cpu_is_online(cpu) ? chosen : cpu;
	}
	return chosen;
}

static void on_turn(struct trap_frame *frame)
{
	(void)frame;
	*this_cpu(is_woken) = true;
	apic_eoi();
}

void turns_begin(void)
{
	partner = partner_cpu();
	set_handler(VECTOR_TURN, on_turn);
}

void turn_give(void)
{
	apic_send(cpu_apic_id(cpu_index() ? 0 : partner), ICR_FIXED | VECTOR_TURN);
}

bool turn_await(void)
{
	while (!has_ended) {
		irq_disable();
		while (!*this_cpu(is_woken))
			cpu_wait_for_interrupt();
		*this_cpu(is_woken) = false;
		irq_enable();
		if (!wants_init)
			break;
		wants_init = false;
		if (!smp_restart(partner))
			bail_out("CPU %u did not start again after INIT", partner);
	}
	return !has_ended;
}

void turns_end(void)
{
	has_ended = true;
	if (partner)
		turn_give();
}

void turn_undergo_init(void)
{
	wants_init = true;
	turn_give();
	smp_await_restart();
}
