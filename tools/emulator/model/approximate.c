/*
 * Made-up counts, for events that need a pipeline, which is not modelled, or the plugin, if QEMU
 * has none. They move as a healthy PMU's counts do, which is enough to tell a broken PMU, but their
 * sizes mean nothing.
 */
#include "tools/emulator/model/pmu.h"

/* In 255ths, from the lowest byte: retiring, bad speculation, front-end and back-end bound. */
#define TOPDOWN_SHARES 0x99290a33

bool is_made_up(const struct pmu *pmu, enum event event)
{
	return event == EVENT_WASTED_SLOTS || event == EVENT_MICROCODED ||
	       ((event & ALL_DETAILS) && pmu->board->lacks_details);
}

/* Returns how many instructions pass for each made-up event. */
static uint64_t instructions_for_each(enum event event)
{
	if (event & SIMULATED_DETAILS)
		return 256;
	return event == EVENT_MICROCODED ? 4096 : 3;
}

/*
 * Returns the events in `steps`, at one for each `share`. The first event comes with the first step
 * after the select is written, because KVM's selftests provoke an event within a few instructions
 * and require that it counts.
 */
static uint64_t one_in(uint64_t share, struct counter *counter, uint64_t steps)
{
	uint64_t events = (steps + share - 1 - counter->before_next) / share;

	counter->before_next += events * share - steps;
	return events;
}

static uint64_t steps_until(uint64_t share, const struct counter *counter, uint64_t events)
{
	return counter->before_next + 1 + (events - 1) * share;
}

uint64_t made_up_events(struct counter *counter, uint64_t instructions)
{
	return one_in(instructions_for_each(counter->event), counter, instructions);
}

uint64_t instructions_until(const struct counter *counter, uint64_t events)
{
	return steps_until(instructions_for_each(counter->event), counter, events);
}

static uint64_t ticks_for_each_bus_cycle(const struct pmu *pmu)
{
	return pmu->spec.tsc_hz / pmu->spec.apic_timer_hz;
}

uint64_t bus_cycles(const struct pmu *pmu, struct counter *counter, uint64_t ticks)
{
	return one_in(ticks_for_each_bus_cycle(pmu), counter, ticks);
}

uint64_t ticks_until_bus_cycle(const struct pmu *pmu, const struct counter *counter,
			       uint64_t cycles)
{
	return steps_until(ticks_for_each_bus_cycle(pmu), counter, cycles);
}

/* Returns how many events come in a cycle that has any. */
static uint64_t burst_of(const struct counter *counter)
{
	return counter->event == EVENT_SLOTS ? SLOTS_PER_CYCLE : 1;
}

static bool mask_is_reached(const struct counter *counter)
{
	return field(counter->select, SELECT_CMASK) <= burst_of(counter);
}

/* No core retires this many instructions or micro-ops in a cycle. */
#define UNREACHED_MASK 16

bool counts_every_cycle(const struct counter *counter)
{
	return counter->event == EVENT_INSTRUCTIONS &&
	       field(counter->select, SELECT_CMASK) >= UNREACHED_MASK &&
	       (counter->select & (SELECT_INV | SELECT_EDGE)) == SELECT_INV;
}

/* AnyThread is approximated, because only this thread is counted. */
bool is_approximated(const struct pmu *pmu, unsigned index)
{
	const struct counter *counter = &pmu->core.at[index];

	if (counter->made_up || (counter->select & SELECT_ANY_THREAD))
		return true;
	if (counter->select & SELECT_THRESHOLDS)
		return !counts_every_cycle(counter);
	return stands_in_for_ops(pmu, index, counter->select);
}

uint64_t apply_thresholds(const struct counter *counter, uint64_t amount, uint64_t cycles)
{
	uint64_t with = mask_is_reached(counter) ? least(amount / burst_of(counter), cycles) : 0;
	uint64_t without = cycles - with;

	/* Cycles with and without the event alternate as often as they can. */
	if (counter->select & SELECT_EDGE)
		return least(with, without);
	if (!(counter->select & SELECT_CMASK))
		return amount;
	return counter->select & SELECT_INV ? without : with;
}

bool thresholds_let_it_count(const struct counter *counter)
{
	uint64_t modifiers = counter->select & (SELECT_INV | SELECT_EDGE);

	/* Every cycle is like the one before, so all of them count or none does. */
	if (counter->event == EVENT_CYCLES && counter->select & SELECT_CMASK)
		return modifiers == (mask_is_reached(counter) ? 0 : SELECT_INV);
	return mask_is_reached(counter) || modifiers == SELECT_INV;
}

void metrics_count(struct pmu *pmu, bool user)
{
	if (pmu->core.running[user] & BIT(SLOTS_COUNTER))
		pmu->core.metrics = TOPDOWN_SHARES;
}
