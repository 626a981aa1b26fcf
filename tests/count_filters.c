/* A counter counts only what its event select asks for. */
#include "harness/known_count.h"
#include "lib/format.h"

#define ITERATIONS	    1000
#define CLOCK_ITERATIONS    10000
#define FIRST_UPPER_COUNTER 4

static struct counting work_for(unsigned counter)
{
	enum event event = own_event(counter);
	struct counting counting = counting_of(
		event, &workload_loop, event == EVENT_INSTRUCTIONS ? ITERATIONS : CLOCK_ITERATIONS);

	counting.counter = counter;
	counting.rounds = by_effort(1, 3, 24);
	return counting;
}

static int64_t expect_count(struct check *check, struct counting counting)
{
	char what[] = "ring ? work with USR=? OS=?";
	int64_t counted = count_events(counting).events;
	/*
	 * A count is the difference of two runs, and either may have gained events as it started.
	 */
	int64_t gain = gain_at_start(counting.counter);

	format(what, sizeof(what), "ring %d work with USR=%d OS=%d", counting.ring == RING3 ? 3 : 0,
	       (counting.counted_rings & RING3) != 0, (counting.counted_rings & RING0) != 0);
	expect_range(check, what, counted,
		     counting.least == INT64_MIN ? INT64_MIN : counting.least - gain,
		     counting.most == INT64_MAX ? INT64_MAX : counting.most + gain);
	return counted;
}

/* count_instructions tests exactness. Here a counter need only count all of the work, or none. */
static int64_t expect_all(struct check *check, struct counting counting, uint64_t ring,
			  uint64_t more_rings)
{
	counting.ring = ring;
	counting.counted_rings = ring | more_rings;
	counting.least = counting.event == EVENT_INSTRUCTIONS ? known_events(&counting) : 1;
	return expect_count(check, counting);
}

static int64_t expect_none(struct check *check, struct counting counting, uint64_t ring,
			   int64_t slack)
{
	counting.ring = ring;
	counting.counted_rings = BOTH_RINGS & ~ring;
	counting.least = slack ? INT64_MIN : 0;
	counting.most = slack;
	return expect_count(check, counting);
}

/*
 * Without Hyper-Threading a Broadwell core has eight general counters, and the upper four stay at 0
 * unless OS is set beside USR. So `perf stat` with more than four :u events shows zeros. The probe
 * has kept such counters from the other checks; here they must at least count with both bits.
 */
static void judge_those_that_need_ring0(struct check *check, uint64_t counters)
{
	for_each_bit(counter, counters) {
		subject(check, "counter=%s", counter_name(counter));
		record(check, "usr_ring3=0 ~both_ring3=%ld",
		       expect_all(check, work_for(counter), RING3, RING0));
	}
	subject(check, "%s", "");
	finding(check, "broadwell-upper-counters-need-os", "counters=%#lx usr_ring3=0", counters);
	if (counters & MASK(FIRST_UPPER_COUNTER) ||
	    !excused_by(check, ERRATUM_UPPER_COUNTERS_NEED_OS))
		expect_bits(check, "counters that need OS to count ring 3", counters, 0);
}

/* SDM and APM: USR selects rings 1 to 3, and OS ring 0. */
static void count_ring_filters(struct check *check)
{
	for_each_bit(counter, counters_moved_by_work()) {
		struct counting work = work_for(counter);
		/* A clock, or Linux's own path, makes the count in ring 0 vary. */
		bool varies = work.event != EVENT_INSTRUCTIONS || traits()->is_a_process;
		const char *mark = varies || gain_at_start(counter) ? "~" : "";

		subject(check, "counter=%s", counter_name(counter));

		int64_t user_in_3 = expect_all(check, work, RING3, 0);
		/* The way to ring 3 and back takes a varying time, but not half as long as the
		 * work. */
		int64_t os_in_3 = expect_none(check, work, RING3, varies ? user_in_3 / 2 : 0);

		if (!traits()->runs_in_ring0) {
			record(check, "~usr_ring3=%ld %sos_ring3=%ld", user_in_3, mark, os_in_3);
			continue;
		}

		int64_t user_in_0 = expect_none(check, work, RING0, 0);
		int64_t os_in_0 = expect_all(check, work, RING0, 0);

		record(check, "~usr_ring3=%ld %susr_ring0=%ld ~os_ring0=%ld %sos_ring3=%ld",
		       user_in_3, gain_at_start(counter) ? "~" : "", user_in_0, os_in_0, mark,
		       os_in_3);
	}
	if (this_pmu()->need_ring0)
		judge_those_that_need_ring0(check, this_pmu()->need_ring0);
}
REQUIREMENT(count_ring_filters, counting, NEEDS_INSTRUCTIONS | NEEDS_RING0_COUNTS,
	    "USR counts ring 3 only, and OS ring 0 only",
	    "SDM, IA32_PERFEVTSELx and IA32_FIXED_CTR_CTRL; APM, PerfEvtSel");
