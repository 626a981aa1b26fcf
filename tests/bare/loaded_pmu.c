#include "tests/bare/loaded_pmu.h"

#include "pmu/bare/counters.h"
#include "pmu/bare/delivery.h"

#define SHORT_PERIOD 1000

/* LVTPC is masked. The select has INT because KVM may set no status bit without it. */
static void leave_status_bit(unsigned counter)
{
	counter_arm(counter, SHORT_PERIOD);
	counter_select(counter, EVENT_INSTRUCTIONS, RING3 | EVTSEL_INT);
	counters_run(BIT(counter), RING3, work_exactly, ROOMY_PERIOD, 0);
	delivery_settle();
}

/*
 * The count is far from a wrap. Without full-width writes, only sign extension reaches the upper
 * bits.
 */
static uint64_t high_count(unsigned counter)
{
	uint64_t own = counter + 1;
	uint64_t below_top_bit = (counter_mask(counter) >> 2) + 1;

	return counter_takes_full_width(counter) ? below_top_bit | own << 32 | own : BIT(31) | own;
}

void load_counters(uint64_t counters, uint64_t counting)
{
	uint64_t can_overflow = counters & ~counting & counters_for(EVENT_INSTRUCTIONS);

	if (this_pmu()->caps.global.status && can_overflow)
		leave_status_bit(first_counter(can_overflow));
	for_each_bit(counter, counters) {
		counter_write(counter, high_count(counter));
		counter_select(counter, own_event(counter),
			       counting & BIT(counter) ? RING3 : RING0 | EVTSEL_CMASK(counter + 1));
	}
}

struct snapshot take_snapshot(void)
{
	uint32_t global_control = this_pmu()->caps.global.control;
	struct snapshot now = {
		.global_control = global_control ? pmu_read(global_control) : 0,
		.status = status_read(),
	};

	for_each_bit(counter, this_pmu()->usable) {
		now.counts[counter] = counter_read(counter);
		now.selects[counter] = counter_control(counter);
	}
	return now;
}

struct snapshot boot_snapshot(void)
{
	const struct boot_state *boot = this_boot();
	struct snapshot then = {
		.global_control = boot->global_control,
		.status = boot->global_status,
	};

	for_each_bit(counter, this_pmu()->usable) {
		then.counts[counter] = boot->counts[counter];
		then.selects[counter] = is_fixed(counter)
						? fixed_field(boot->fixed_control, counter)
						: boot->selects[counter];
	}
	return then;
}
