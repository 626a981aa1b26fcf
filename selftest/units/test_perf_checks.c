/* The edges of the checks that only pmuprobe-linux has, on a made-up Linux. */
#define _GNU_SOURCE
#include <signal.h>
#include <unistd.h>

#include "fake_machine.h"
#include "pmu/perf/group.h"
#include "pmu/perf/pmu.h"
#include "pmu/perf/ring.h"
#include "pmu/perf/system.h"

static struct {
	struct perf_cpu cpu;
	struct linux_system system;
	unsigned members, files, most_files;
	uint64_t frequency;
	struct group_counts counts;
	struct perf_event_mmap_page page;
	uint64_t pmc[2];
	unsigned rdpmcs;
	bool rdpmc_faults;
	/* What the last file reads as. The others have counted 1. */
	struct {
		uint64_t count, time_running;
	} last_event;
	int map_error;
	size_t pages_mapped;
	unsigned signals;
	struct ring_record sample;
	bool sample_waits;
} os;

static ssize_t read_event(int file, void *buffer, size_t size)
{
	EXPECT(file >= 1 && file <= (int)os.files);
	os.most_files = os.files;
	memcpy(buffer, &os.last_event, size);
	if (file != (int)os.files)
		*(uint64_t *)buffer = 1;
	return (ssize_t)size;
}

#define read(file, buffer, size)    read_event(file, buffer, size)
#define close(file)		    EXPECT_EQ(file, os.files--)
#define __builtin_ia32_rdpmc(index) os.pmc[(index) + os.rdpmcs++ % 2]

#include "harness/known_count.c"
#include "pmu/counting.c"
#include "tests/perf/perf_counting.c"
#include "tests/perf/perf_multiplexing.c"
#include "tests/perf/perf_obstacles.c"
#include "tests/perf/perf_sampling.c"

struct perf_cpu *this_perf(void)
{
	return &os.cpu;
}

const struct linux_system *linux_system(void)
{
	return &os.system;
}

int64_t perf_sysctl(const char *name)
{
	EXPECT_TEXT(name, "perf_event_max_sample_rate");
	return os.system.max_sample_rate;
}

bool platform_guard(void (*function)(void *), void *argument, uint64_t timeout_us,
		    char failure[FAILURE_SIZE])
{
	(void)function, (void)argument, (void)timeout_us;
	*failure = '\0';
	return !os.rdpmc_faults;
}

struct finding_id perf_denial(void)
{
	return (struct finding_id){0};
}

void perf_disturbed(const char *reason, ...)
{
	EXPECT_TEXT(reason, "nothing is to be disturbed");
}

bool perf_allowed(int error, const char *what)
{
	(void)what;
	return !error;
}

struct perf_event_attr core_event(uint64_t select)
{
	return (struct perf_event_attr){.config = select};
}

int perf_open(struct perf_event_attr *event, bool whole_cpu, unsigned cpu, int leader)
{
	(void)event, (void)whole_cpu, (void)cpu, (void)leader;
	return (int)++os.files;
}

int group_add(struct perf_event_attr event)
{
	os.members++;
	os.frequency = event.sample_freq;
	return 0;
}

unsigned group_size(void)
{
	return os.members;
}

int group_file(unsigned member)
{
	(void)member;
	return -1;
}

void group_close(void)
{
	os.members = 0;
}

void group_start(void)
{
	for (unsigned i = 0; i < os.signals; i++)
		raise(SIGIO);
}

void group_stop(void)
{
}

bool group_read(struct group_counts *counts)
{
	*counts = os.counts;
	return true;
}

bool group_sample(workload_function work, uint64_t a, uint64_t b)
{
	(void)work, (void)a, (void)b;
	os.sample_waits = true;
	return true;
}

int ring_map(int file, size_t pages)
{
	(void)file;
	os.pages_mapped = pages;
	return os.map_error;
}

void ring_unmap(void)
{
}

const volatile struct perf_event_mmap_page *ring_page(void)
{
	return &os.page;
}

bool ring_next(struct ring_record *record)
{
	*record = os.sample;
	return __atomic_exchange_n(&os.sample_waits, false, __ATOMIC_RELAXED);
}

static void boot_linux(void)
{
	fake_start(METAL);
	memset(&os, 0, sizeof(os));
	os.system.max_sample_rate = os.system.mlock_kb = NOT_TOLD;
}

static uint64_t in_ring0, in_ring3;

static void count_by_ring(unsigned counter, workload_function work, uint64_t length,
			  uint64_t *events)
{
	(void)work;
	*events = length < CALLS ? 0 : fake.selects[counter] & RING0 ? in_ring0 : in_ring3;
}

static enum verdict calls_count(uint64_t kernel, uint64_t user)
{
	boot_linux();
	fake.bend_count = count_by_ring;
	in_ring0 = kernel;
	in_ring3 = user;
	return RUN(count_system_calls);
}

static void a_call_takes_30_in_ring_0_and_1_to_8_in_ring_3(void)
{
	EXPECT_EQ(calls_count(32 * 30, 32), VERDICT_PASS);
	EXPECT_EQ(calls_count(32 * 30, 32 * 8), VERDICT_PASS);
	EXPECT(fails_only(calls_count(32 * 30 - 1, 32), "in ring 0"));
	EXPECT(fails_only(calls_count(32 * 30, 31), "in ring 3"));
	EXPECT(fails_only(calls_count(32 * 30, 32 * 8 + 1), "in ring 3"));
}

static void only_a_kernel_in_ring_3_may_be_counted_there(void)
{
	EXPECT_EQ(calls_count(19776, 9856), VERDICT_FAIL);
	EXPECT(!records_with("id="));
	fake.pmu.traits.kernel_in_ring3 = true;
	EXPECT(RUN(count_system_calls) == VERDICT_KNOWN &&
	       records_with("id=xen-pv-kernel-in-ring3"));
	in_ring3 = 31;
	EXPECT_FAILURE(count_system_calls, "instructions in ring 3");
	in_ring3 = 9856;
	in_ring0 = 0;
	EXPECT_FAILURE(count_system_calls, "instructions in ring 0");
}

/* RDPMC gives 900 and then 990: the counter is 48 bits wide, and negative. */
static enum verdict call_reads(uint64_t count)
{
	boot_linux();
	os.page = (struct perf_event_mmap_page){
		.cap_user_rdpmc = 1, .index = 1, .pmc_width = 48, .offset = 1000};
	os.pmc[0] = -100 & MASK(48);
	os.pmc[1] = -10 & MASK(48);
	os.counts.counts[0] = count;
	return RUN(perf_rdpmc);
}

static void a_call_reads_between_two_rdpmcs(void)
{
	EXPECT(call_reads(900) == VERDICT_PASS && call_reads(990) == VERDICT_PASS);
	EXPECT(call_reads(899) == VERDICT_FAIL && call_reads(991) == VERDICT_FAIL);
	os.pmc[0] &= MASK(32);
	os.pmc[1] &= MASK(32);
	os.counts.counts[0] = BIT(32) + 950;
	EXPECT_FAILURE(perf_rdpmc, "count by RDPMC");
	os.page.cap_user_rdpmc = 0;
	EXPECT_EQ(RUN(perf_rdpmc), VERDICT_SKIP);
}

static void an_offered_rdpmc_must_not_fault(void)
{
	EXPECT_EQ(call_reads(900), VERDICT_PASS);
	os.rdpmc_faults = true;
	EXPECT_FAILURE(perf_rdpmc, "faults of RDPMC");
	fake.pmu.traits.kernel_in_ring3 = true;
	EXPECT(RUN(perf_rdpmc) == VERDICT_KNOWN && records_with("id=xen-pv-rdpmc-faults"));
}

static enum verdict last_turn_brings(uint64_t count, uint64_t time_running)
{
	boot_linux();
	os.last_event.count = count;
	os.last_event.time_running = time_running;
	return RUN(perf_multiplexing);
}

static void each_event_counts_in_its_turn_and_none_too_much(void)
{
	EXPECT_EQ(last_turn_brings(3000000, 0), VERDICT_PASS);
	EXPECT(records_with("events=6 ~instructions=2000000") && os.most_files == 6 && !os.files);
	EXPECT(fails_only(last_turn_brings(3000001, 0), "the highest count"));
	EXPECT_EQ(last_turn_brings(0, 9999999), VERDICT_INCONCLUSIVE);
	EXPECT(records_with("~instructions=500000000 ~most=1 ~waiting=1"));
	EXPECT(fails_only(last_turn_brings(0, 10000000), "counted nothing"));
	fake.pmu.traits.may_lack_a_counter = true;
	EXPECT_EQ(RUN(perf_multiplexing), VERDICT_INCONCLUSIVE);
}

static void counters_are(uint64_t held, bool watchdog, unsigned percent_running)
{
	boot_linux();
	os.cpu.held = held;
	os.system.nmi_watchdog = watchdog;
	os.counts = (struct group_counts){.time_enabled = 100, .time_running = percent_running};
	EXPECT_PASS(perf_free_counters);
	EXPECT_EQ(os.members, 4);
}

static void the_watchdog_explains_one_counter(void)
{
	counters_are(BIT(4), true, 50);
	EXPECT(records_with("id=watchdog-holds-counter") && records_with("id=") == 1);
	counters_are(BIT(4) | BIT(5), true, 50);
	EXPECT(records_with("id=counters-held-by-others pinned=1 shared=0"));
	counters_are(BIT(4), false, 50);
	EXPECT(records_with("id=counters-held-by-others pinned=1") && records_with("id=") == 1);
	counters_are(0, true, 49);
	EXPECT(records_with("pinned=0 shared=1") && records_with("id=") == 1);
}

static void the_rate_has_collapsed_below_perfs_default(void)
{
	boot_linux();
	EXPECT_EQ(RUN(perf_sample_rate), VERDICT_SKIP);
	os.system.max_sample_rate = 4000;
	EXPECT(RUN(perf_sample_rate) == VERDICT_PASS && !records_with("id="));
	os.system.max_sample_rate = 3999;
	EXPECT(RUN(perf_sample_rate) == VERDICT_PASS && records_with("id=sample-rate-collapsed"));
}

static size_t pages_under(int64_t mlock_kb)
{
	boot_linux();
	os.system.mlock_kb = mlock_kb;
	EXPECT_PASS(perf_ring_buffer);
	return os.pages_mapped;
}

static void only_a_limit_may_refuse_a_buffer(void)
{
	EXPECT(pages_under(NOT_TOLD) == 128 && pages_under(516) == 128 && pages_under(515) == 64);
	EXPECT_EQ(pages_under(0), 1);
	os.map_error = EPERM;
	EXPECT_EQ(RUN(perf_ring_buffer), VERDICT_INCONCLUSIVE);
	os.map_error = ENOMEM;
	EXPECT_FAILURE(perf_ring_buffer, "errno of mmap");
}

/* With a count of branches after its address, and `branches` words of them. */
static void the_sample_is(uint64_t offset, unsigned branches)
{
	boot_linux();
	os.sample.header.type = PERF_RECORD_SAMPLE;
	os.sample.header.size = sizeof(os.sample.header) + (2 + branches) * sizeof(uint64_t);
	os.sample.fields[0] = (uintptr_t)work_loop + offset;
}

static void a_sample_is_told_by_its_address_and_branches(void)
{
	the_sample_is(63, 3);
	EXPECT(RUN(perf_precise) == VERDICT_PASS && records_with("opened=1 works=1"));
	EXPECT(RUN(perf_branch_stack) == VERDICT_PASS && records_with("opened=1 works=1"));
	the_sample_is(64, 0);
	EXPECT(RUN(perf_precise) == VERDICT_PASS && records_with("opened=1 works=0"));
	EXPECT(RUN(perf_branch_stack) == VERDICT_PASS && records_with("opened=1 works=0"));
}

static void a_frequency_keeps_to_the_limit_and_must_give_a_sample(void)
{
	the_sample_is(0, 0);
	EXPECT(RUN(pmi_frequency) == VERDICT_PASS && os.frequency == 4000);
	os.system.max_sample_rate = 250;
	EXPECT(RUN(pmi_frequency) == VERDICT_PASS && os.frequency == 250);
	os.sample.header.type = PERF_RECORD_THROTTLE;
	EXPECT_FAILURE(pmi_frequency, "samples");
}

static enum verdict four_periods_send(unsigned sent)
{
	boot_linux();
	os.counts.counts[0] = 4 * ROOMY_PERIOD;
	os.signals = sent;
	return RUN(pmi_signal);
}

static void signals_may_merge_but_not_multiply(void)
{
	EXPECT(four_periods_send(1) == VERDICT_PASS && four_periods_send(4) == VERDICT_PASS);
	EXPECT(four_periods_send(0) == VERDICT_FAIL && four_periods_send(5) == VERDICT_FAIL);
}

int main(void)
{
	a_call_takes_30_in_ring_0_and_1_to_8_in_ring_3();
	only_a_kernel_in_ring_3_may_be_counted_there();
	a_call_reads_between_two_rdpmcs();
	an_offered_rdpmc_must_not_fault();
	each_event_counts_in_its_turn_and_none_too_much();
	the_watchdog_explains_one_counter();
	the_rate_has_collapsed_below_perfs_default();
	only_a_limit_may_refuse_a_buffer();
	a_sample_is_told_by_its_address_and_branches();
	a_frequency_keeps_to_the_limit_and_must_give_a_sample();
	signals_may_merge_but_not_multiply();
}
