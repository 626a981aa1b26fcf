/* The local APIC's timer, on its CPU's virtual clock. */
#include "tools/emulator/model/lapic.h"

#define DIVIDE_LOW  BITS(1, 0)
#define DIVIDE_HIGH BIT(3)

static uint64_t ticks_per_count(const struct lapic *lapic)
{
	uint32_t divide = lapic->registers[LAPIC_TIMER_DIVIDE];
	uint64_t code = field(divide, DIVIDE_HIGH) << 2 | field(divide, DIVIDE_LOW);

	return (lapic->spec->tsc_hz / lapic->spec->apic_timer_hz) << ((code + 1) % 8);
}

static uint64_t interval(const struct lapic *lapic)
{
	return lapic->registers[LAPIC_TIMER_INITIAL] * ticks_per_count(lapic);
}

void lapic_timer_start(struct lapic *lapic, uint64_t now)
{
	if (!(lapic->registers[LAPIC_LVT_TIMER] & LVT_TIMER_DEADLINE))
		lapic->timer_due = interval(lapic) ? now + interval(lapic) : NEVER;
}

uint32_t lapic_timer_count(const struct lapic *lapic, uint64_t now)
{
	if (lapic->timer_due == NEVER || lapic->timer_due <= now ||
	    (lapic->registers[LAPIC_LVT_TIMER] & LVT_TIMER_DEADLINE))
		return 0;
	return (lapic->timer_due - now - 1) / ticks_per_count(lapic) + 1;
}

void lapic_timer_expire(struct lapic *lapic, uint64_t now)
{
	uint64_t period = interval(lapic);

	lapic_signal(lapic, LAPIC_LVT_TIMER);
	if ((lapic->registers[LAPIC_LVT_TIMER] & LVT_TIMER_PERIODIC) && period)
		lapic->timer_due += ((now - lapic->timer_due) / period + 1) * period;
	else
		lapic->timer_due = NEVER;
}
