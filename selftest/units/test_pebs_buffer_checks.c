/* The edges of the checks of PEBS's buffer and counters. */
#include "fake_bare_driver.h"
#include "tests/bare/pebs_control.c"
#include "tests/bare/pebs_counters.c"

#define RECORD_BYTES 192

static uint64_t buffer[PAGE_SIZE / sizeof(uint64_t)];
static size_t records_written;
static unsigned records_per_pmi, surplus_records;

bool pebs_has_groups(void)
{
	return false;
}

struct pebs_setup pebs_usual_setup(void)
{
	return (struct pebs_setup){0};
}

size_t pebs_record_size(const struct pebs_setup *setup)
{
	(void)setup;
	return RECORD_BYTES;
}

/* A threshold is reached once, and nothing is written after that. */
void pebs_run(const struct pebs_setup *setup, unsigned periods)
{
	(void)periods;
	if (!setup->threshold)
		return;
	records_written = records_per_pmi;
	bare.trial->interrupts++;
	bare.trial->on_entry(bare.trial);
}

uint64_t pebs_counters(void)
{
	return FAKE_GENERAL;
}

struct pebs_shot pebs_shoot(uint64_t counters, uint64_t distance, uint64_t laps)
{
	if (distance > laps)
		return (struct pebs_shot){0};
	return (struct pebs_shot){count_bits(counters) + surplus_records, counters, false};
}

struct pebs_shot pebs_shoot_in_cpuid_row(uint64_t distance)
{
	return pebs_shoot(BIT(0), distance, distance);
}

static unsigned records_once_switched[2] = {0, 1};

unsigned pebs_switch_while_running(bool on)
{
	return records_once_switched[on];
}

const uint64_t *pebs_buffer(void)
{
	return buffer;
}

size_t pebs_written(void)
{
	return records_written * RECORD_BYTES;
}

void pebs_rewind(void)
{
	records_written = 0;
}

void lbr_clear(void)
{
}

static void the_third_record_brings_the_pmi(void)
{
	bare_start(METAL);
	bare.status = GLOBAL_STATUS_DS_BUFFER;
	records_per_pmi = 3;
	EXPECT_PASS_AT_ONCE(pebs_threshold);
	records_per_pmi = 2;
	EXPECT(RUN(pebs_threshold) == VERDICT_FAIL && records_with("PMIs before the threshold"));
}

static enum verdict buffer_takes(size_t records)
{
	bare_start(METAL);
	records_written = records;
	return RUN(pebs_full_buffer);
}

static void the_buffer_may_end_a_record_early_or_late(void)
{
	EXPECT_EQ(buffer_takes(1), VERDICT_INCONCLUSIVE);
	EXPECT_EQ(buffer_takes(2), VERDICT_PASS);
	EXPECT(fails_only(buffer_takes(5), "what=\"records\""));
	buffer[4 * RECORD_BYTES / sizeof(uint64_t) - 1] = 1;
	EXPECT_EQ(buffer_takes(4), VERDICT_PASS);
	buffer[ARRAY_SIZE(buffer) - 1] = 1;
	EXPECT_FAILURE(pebs_full_buffer, "words written beyond the buffer");
}

static void each_counter_writes_one_record(void)
{
	bare_start(METAL);
	EXPECT_PASS_AT_ONCE(pebs_each_counter);
	surplus_records = 1;
	EXPECT_FAILURE(pebs_each_counter, "records");
}

static void under_kvm_a_switch_acts_on_a_running_counter(void)
{
	bare_start(METAL);
	fake.pmu.cpu.hypervisor = "kvm";
	surplus_records = 0;
	EXPECT_PASS_AT_ONCE(pebs_each_counter);
	records_once_switched[true] = 0;
	EXPECT_FAILURE(pebs_each_counter, "records once PEBS is turned on");
	records_once_switched[false] = records_once_switched[true] = 1;
	EXPECT_FAILURE(pebs_each_counter, "records once PEBS is turned off");
}

int main(void)
{
	the_third_record_brings_the_pmi();
	the_buffer_may_end_a_record_early_or_late();
	each_counter_writes_one_record();
	under_kvm_a_switch_acts_on_a_running_counter();
}
