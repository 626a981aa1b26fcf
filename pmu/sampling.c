#include "pmu/sampling.h"

const char *delivery_name(enum delivery delivery)
{
	return delivery == DELIVERY_NMI ? "nmi" : "fixed";
}

struct sampling sampling_of_instructions(uint64_t period, uint64_t periods)
{
	return (struct sampling){
		.counter = instruction_counter(),
		.event = EVENT_INSTRUCTIONS,
		.period = period,
		.instructions = periods * period + period / 2,
	};
}

struct sampling sampling_completed(struct sampling sampling)
{
	sampling.ring = sampling.ring ? sampling.ring : RING3;
	sampling.counted_rings = sampling.counted_rings ? sampling.counted_rings : sampling.ring;
	return sampling;
}

unsigned sampling_witness(const struct sampling *completed)
{
	/*
	 * Two counters agree only on retired events, and only where the kernel is not counted. The
	 * handler also restarts the sampler, so a counter that gains events at each start can have
	 * no witness.
	 */
	bool witnessed = !completed->no_witness && completed->counted_rings == RING3 &&
			 !traits()->kernel_in_ring3 && completed->event == EVENT_INSTRUCTIONS &&
			 !gain_at_start(completed->counter);
	uint64_t others = counters_for(completed->event) & ~BIT(completed->counter);

	return first_counter(witnessed ? others : 0);
}
