/* Core counters across a sleep, which the NMI watchdog's counter goes through on every idle CPU. */
#include "arch/x86/guard.h"
#include "arch/x86/time.h"
#include "arch/x86/user.h"
#include "pmu/bare/trial.h"
#include "tests/bare/quiet.h"

#define SLEEPS	 3
#define WORK	 10000
#define AWAKE_US (SLEEP_US / 16)
/* A count this far before the wrap has the upper bits set on any counter. */
#define KEPT_DISTANCE 0x40000000

static bool can_halt(struct check *check)
{
	if (idle_deepest() == IDLE_BUSY)
		skip(check, "with C1E, nothing would wake a halted CPU");
	return idle_deepest() != IDLE_BUSY;
}

static uint64_t cycles_over(unsigned counter, enum idle_mode mode, uint64_t microseconds)
{
	counter_zero(counter);
	idle_set_alarm(microseconds);
	counters_start(BIT(counter));
	idle_enter(mode);
	counters_stop();
	guard_rearm();
	return counter_read(counter);
}

/*
 * SDM and APM: the event is unhalted cycles. Going to sleep and waking take microseconds, so a
 * sleep must count less than a busy wait of a quarter of its length, at whatever frequency. VMware
 * charges its own cycles to the guest, so there it is only recorded.
 */
static void count_halted(struct check *check)
{
	if (!can_halt(check))
		return;

	uint64_t counters = counters_for(EVENT_CYCLES);

	for_each_bit(counter, BIT(first_counter(counters)) | (counters & FIXED_COUNTERS)) {
		uint64_t awake;
		uint64_t asleep;

		counter_select(counter, EVENT_CYCLES, BOTH_RINGS);
		do {
			awake = cycles_over(counter, IDLE_BUSY, AWAKE_US);
			asleep = cycles_over(counter, IDLE_HLT, 4 * AWAKE_US);
		} while (retry(check, asleep >= awake, 2 * ATTEMPTS));
		counters_reset();
		subject(check, "counter=%s", counter_name(counter));
		record(check, "sleep_us=%d ~asleep=%lu ~awake_in_a_quarter=%lu", 4 * AWAKE_US,
		       asleep, awake);
		if (!awake)
			inconclusive(check, "%s counts no cycles in ring 0", counter_name(counter));
		else if (!traits()->shares_cpu || asleep < awake)
			expect_at_most(check, "cycles in HLT", asleep, awake - 1);
	}
	if (!check->expectations)
		skip(check, "a hypervisor may count its own cycles");
}
REQUIREMENT(count_halted, counting, NEEDS_CYCLES, "Cycles stand still while the CPU is halted",
	    "SDM, UnHalted Core Cycles; AMD, PMCx076");

struct kept {
	unsigned counter;
	uint64_t select, count, gain;
};

static void sleep_with_counter(void *context)
{
	struct kept *kept = context;
	uint64_t before = counter_read(kept->counter);

	for (unsigned sleep = 0; sleep < SLEEPS; sleep++) {
		idle_set_alarm(SLEEP_US);
		idle_enter(idle_deepest());
	}
	kept->select = counter_control(kept->counter);
	kept->count = counter_read(kept->counter);
	user_call(work_exactly, WORK, 0);
	kept->gain = counter_read(kept->counter) - before;
}

/*
 * Linux programs no counter again after an idle state, so each must come back from the deepest one
 * as it was, and go on counting. Ours counts ring 3 and the sleep is in ring 0, but an SMI may add
 * to it: a count that is still short of its wrap, and no lower, has been kept.
 */
static void count_survives_sleep(struct check *check)
{
	struct kept kept = {.counter = instruction_counter()};

	if (!can_halt(check))
		return;
	counter_arm(kept.counter, KEPT_DISTANCE);
	counter_select(kept.counter, EVENT_INSTRUCTIONS, RING3);
	counters_start(BIT(kept.counter));

	uint64_t select = counter_control(kept.counter);
	uint64_t count = counter_read(kept.counter);

	if (!run_while_others_sleep(check, core_count(), SLEEPS, sleep_with_counter, &kept)) {
		stand_by(check);
		return;
	}
	record(check, "idle=%s sleeps=%d ~gained_asleep=%ld", idle_name(idle_deepest()), SLEEPS,
	       (int64_t)(kept.count - count));
	expect_bits(check, "event select", kept.select, select);
	if (expect_range(check, "count gained asleep", (int64_t)(kept.count - count), 0,
			 KEPT_DISTANCE - 1))
		expect_at_least(check, "instructions counted afterwards", (int64_t)kept.gain,
				traits()->may_lack_a_counter ? 1 : WORK);
}
REQUIREMENT(count_survives_sleep, counting, NEEDS_EXACT_COUNTS,
	    "A running counter keeps its select and count through the deepest sleep",
	    "Linux, kernel/watchdog_perf.c and the idle drivers, which restore no counter");

#define WORK_BEFORE_HALT (2UL * ROOMY_PERIOD)

struct waking {
	bool by_pmi;
	unsigned pmis;
};

/* Interrupts are off until the HLT, so a fixed vector cannot be taken before it. */
static struct waking overflow_and_halt(uint64_t distance)
{
	struct trial trial = instruction_trial(KEPT_DISTANCE);
	struct waking waking;

	trial.delivery = DELIVERY_FIXED;
	trial_arm(&trial, EVENT_INSTRUCTIONS, RING0);
	counter_arm(instruction_counter(), distance);
	trial_open(&trial);
	idle_set_alarm(PMI_PATIENCE_US);
	counters_start(trial.counters);
	work_exactly(WORK_BEFORE_HALT, 0);
	waking.by_pmi = idle_enter(IDLE_HLT) == INT64_MIN && trial.interrupts;
	guard_rearm();
	trial_await(&trial, 1);
	trial_close();
	waking.pmis = trial.interrupts;
	return waking;
}

/*
 * SDM and APM: an enabled interrupt ends a HLT. A PMI that is pending must wake the CPU, before the
 * alarm does. One that is still on its way, from an overflow a few instructions earlier, must come
 * once; whether it wakes the CPU is recorded. KVM may lose that one, since HLT is a VM exit.
 */
static void pmi_wakes_halt(struct check *check)
{
	struct waking pending;
	struct waking on_its_way;

	if (!can_halt(check))
		return;
	do
		pending = overflow_and_halt(WORK_BEFORE_HALT / 2);
	while (retry(check, !pending.by_pmi || pending.pmis != 1, ATTEMPTS));
	subject(check, "mode=pending");
	record(check, "woke=%d delivered=%u", pending.by_pmi, pending.pmis);
	if (expect_eq(check, "PMIs", pending.pmis, 1))
		expect_eq(check, "woken by the PMI", pending.by_pmi, true);

	unsigned least = traits()->shares_cpu ? 0 : 1;

	do
		on_its_way = overflow_and_halt(WORK_BEFORE_HALT);
	while (retry(check, on_its_way.pmis < least || on_its_way.pmis > 1, ATTEMPTS));
	subject(check, "mode=on_its_way");
	record(check, "~woke=%d ~delivered=%u", on_its_way.by_pmi, on_its_way.pmis);
	expect_range(check, "PMIs", on_its_way.pmis, least, 1);
}
REQUIREMENT(pmi_wakes_halt, interrupts, NEEDS_SAMPLING | NEEDS_NO_DROPS,
	    "An overflow just before HLT interrupts once, and wakes the CPU",
	    "SDM and APM, HLT and Local Vector Table");
