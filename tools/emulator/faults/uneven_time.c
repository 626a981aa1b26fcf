/* The core's speed and the time that it takes to wake are never constant. */
#include "tools/emulator/model/pmu.h"

#define TICKS_AT_ONE_SPEED 20000
#define SLOW_WAKE_ODDS	   16
#define SLOW_WAKE_FACTOR   4

static void change_speed(struct fault_state *self, const struct work *work)
{
	(void)work;
	if (self->pmu->now < self->mark)
		return;
	self->mark = self->pmu->now + TICKS_AT_ONE_SPEED;
	self->pmu->cycle_rate = fault_size(self, NOMINAL_CYCLE_RATE);
}

/* Oxide measured up to 8 microseconds from CC1, and at times 100 from CC6. */
static void vary_wake_up(struct fault_state *self, bool from_cc6, uint64_t *latency)
{
	(void)from_cc6;
	*latency = fault_random(self, 1, SLOW_WAKE_ODDS) == 1
			   ? *latency * SLOW_WAKE_FACTOR
			   : fault_random(self, *latency - *latency / 8, *latency + *latency / 8);
}

FAULT(uneven_time) = {
	.typical = on_any_cpu,
	.on = {.retired = change_speed, .wake = vary_wake_up},
};
