/* Which overflows leave a PEBS record, and whose record it says it is. */
#include "harness/unit_check.h"
#include "pmu/bare/pebs_buffer.h"

/* A counter with precise distribution takes no shorter period than this. */
#define DISTANCE     256
#define OUT_OF_REACH BIT(30)
/* A fast core takes a lap in a third of a reference cycle. */
#define LAPS 2048

static uint64_t missing_from(struct pebs_shot shot, uint64_t counters)
{
	return traits()->may_move_counters ? 0 : counters & ~shot.named;
}

/* Returns the counters that had their record. */
static uint64_t expect_one_record_each(struct check *check, uint64_t counters, uint64_t laps)
{
	struct pebs_shot shot;

	do
		shot = pebs_shoot(counters, DISTANCE, laps);
	while (retry(check, missing_from(shot, counters) || shot.records > count_bits(counters),
		     ATTEMPTS));
	record(check, "~records=%u", shot.records);
	expect_bits(check, "counters with no record", missing_from(shot, counters), 0);
	expect_bits(check, "other counters in a record", shot.named & ~counters, 0);
	expect_at_most(check, "records", shot.records, count_bits(counters));
	return shot.named;
}

/*
 * KVM has to rebuild its perf event when PEBS is switched on a running counter. Linux never does
 * that to a real one, so it is tried only under KVM.
 */
static void expect_switches_to_act(struct check *check)
{
	unsigned once_off = pebs_switch_while_running(false);
	unsigned once_on;

	do
		once_on = pebs_switch_while_running(true);
	while (retry(check, !once_on, ATTEMPTS));
	subject(check, "counter=running");
	record(check, "~records=%u", once_on);
	expect_eq(check, "records once PEBS is turned off", once_off, 0);
	expect_at_least(check, "records once PEBS is turned on", once_on, 1);
}

/*
 * A profiler with several precise events goes by the record's field of counters to tell whose
 * sample it is. KVM lets a counter write records only if the host has given it the real counter of
 * the same number, so in a guest some stay silent.
 */
static void pebs_each_counter(struct check *check)
{
	uint64_t counters = pebs_counters();
	uint64_t recording = 0;

	if (!counters) {
		skip(check, "no counter offers the event that they all can record");
		return;
	}

	struct pebs_shot idle = pebs_shoot(counters, OUT_OF_REACH, DISTANCE);

	expect_eq(check, "records with no overflow", idle.records, 0);
	expect_eq(check, "status bit 62 with no overflow", idle.flagged, 0);
	for_each_bit(counter, counters) {
		subject(check, "counter=%s", counter_name(counter));
		recording |= expect_one_record_each(check, BIT(counter), LAPS);
	}
	subject(check, "counter=all");
	recording |= expect_one_record_each(check, counters, UINT64_C(2) * LAPS);
	if (!recording)
		inconclusive(check, "no record came");
	else if (is_under_kvm())
		expect_switches_to_act(check);
}
REQUIREMENT(pebs_each_counter, precise, NEEDS_UNIT(PEBS),
	    "Each counter that has PEBS writes a record that names it, alone and beside the others",
	    "SDM, IA32_PEBS_ENABLE and Applicable Counters");

static void expect_no_empty_flag(struct check *check, uint64_t distance)
{
	struct pebs_shot shot = pebs_shoot_in_cpuid_row(distance);

	subject(check, "distance=%lu", distance);
	record(check, "records=%u flagged=%d", shot.records, shot.flagged);
	expect_eq(check, "status bit 62 with an empty buffer", shot.flagged && !shot.records, 0);
	/* Only in a guest may this overflow leave no record. */
	if (!shot.records && !traits()->shares_cpu)
		inconclusive(check, "no record came");
}

/*
 * KVM counts an instruction that it emulates, but writes no record for it. It once raised the
 * buffer's PMI all the same, and the guest's handler found nothing to drain. We let the counter
 * wrap inside a row of CPUIDs. A counter that the host has moved counts nothing but those CPUIDs.
 */
static void pebs_on_emulated(struct check *check)
{
	expect_no_empty_flag(check, BEFORE_CPUID_ROW + CPUID_ROW / 2);
	if (traits()->may_move_counters)
		expect_no_empty_flag(check, CPUID_ROW / 2);
}
REQUIREMENT(pebs_on_emulated, precise, NEEDS_UNIT(PEBS),
	    "An overflow on a CPUID, which hypervisors emulate, flags no buffer that is empty",
	    "SDM, OvfBuf; Linux, __kvm_perf_overflow()");
