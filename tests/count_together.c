/* All counters at once. */
#include "harness/known_count.h"

#define WORK 10000

static void run_together(uint64_t counters, uint64_t instructions, uint64_t *counts)
{
	for_each_bit(counter, counters)
		counter_zero(counter);
	counters_run(counters, RING3, work_exactly, instructions, 0);
	for_each_bit(counter, counters)
		counts[counter] = counter_read(counter);
}

/*
 * Runs one round. A counter of cycles or slots has no known count, so it is stuck only if it reads
 * 0.
 */
static void try_together(uint64_t counters, uint64_t *stuck, uint64_t *excessive)
{
	uint64_t in_short[MAX_COUNTERS];
	uint64_t in_long[MAX_COUNTERS];

	run_together(counters, LOOP_INSTRUCTIONS, in_short);
	run_together(counters, LOOP_INSTRUCTIONS + WORK, in_long);
	*stuck = *excessive = 0;
	for_each_bit(counter, counters) {
		int64_t counted = (int64_t)(in_long[counter] - in_short[counter]);
		bool is_clock = own_event(counter) != EVENT_INSTRUCTIONS;

		if (is_clock ? !in_long[counter] : counted < WORK - gain_at_start(counter))
			*stuck |= BIT(counter);
		if (!is_clock && counted > WORK + gain_at_start(counter))
			*excessive |= BIT(counter);
	}
}

/*
 * KVM lends the branch records through an event of the host's, which stays until the vCPU is next
 * scheduled out, whether or not they work. It needs no counter, but perf admits only as many events
 * as it has counters.
 */
static unsigned most_held(void)
{
	return traits()->may_lack_a_counter +
	       (is_under_kvm() && this_pmu()->units[UNIT_LBR].state >= UNIT_STUCK);
}

/*
 * Linux fills every counter when it has enough events. Under another kernel one may stand still:
 * that kernel's NMI watchdog holds a real counter which CPUID still lists. On Intel that is the
 * fixed one for cycles, so the shortage shows only when that runs beside all the general ones.
 * If more stand still, something else on the host holds them, and a profile there has zeros in it.
 */
static void count_together(struct check *check)
{
	uint64_t counters = counters_moved_by_work();
	uint64_t stuck = counters;
	uint64_t excessive = counters;

	if (count_bits(counters) < 2) {
		skip(check, "only one counter");
		return;
	}
	for_each_bit(counter, counters)
		counter_select(counter, own_event(counter), RING3);
	do {
		uint64_t now_stuck;
		uint64_t now_excessive;

		try_together(counters, &now_stuck, &now_excessive);
		/*
		 * Counters that take turns do not count at once, so rounds are not combined: the
		 * best one stands.
		 */
		if (count_bits(now_stuck) < count_bits(stuck))
			stuck = now_stuck;
		excessive &= now_excessive;
	} while (retry(check, stuck || excessive, 4 * ATTEMPTS));
	record(check, "counters=%u stuck=%u", count_bits(counters), count_bits(stuck));
	if (count_bits(stuck) > most_held() && is_guest())
		finding(check, "host-holds-counters", "counters=%u stuck=%u", count_bits(counters),
			count_bits(stuck));
	expect_bits(check, "counters that counted too many", excessive, 0);
	expect_bits(check, "counters that missed events",
		    count_bits(stuck) <= most_held() ? 0 : stuck, 0);
}
REQUIREMENT(count_together, counting, NEEDS_INSTRUCTIONS, "All counters can count at once",
	    "Linux, x86_schedule_events()");
