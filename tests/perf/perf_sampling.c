/* Sampling as perf record and rr ask for it. */
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "harness/check.h"
#include "pmu/perf/group.h"
#include "pmu/perf/pmu.h"
#include "pmu/perf/ring.h"
#include "pmu/perf/system.h"

/* Even at the highest IPC this work takes several periods of cycles. */
#define WORK	     2000000
#define CYCLE_PERIOD 50000
/* The code of work_loop() is shorter than this. */
#define LOOP_BYTES CACHE_LINE_SIZE

struct profile {
	unsigned samples, in_the_loop, with_branches;
};

static struct perf_event_attr sampled_cycles(void)
{
	struct perf_event_attr event =
		core_event(this_pmu()->caps.events[EVENT_CYCLES].code | RING3);

	event.sample_period = CYCLE_PERIOD;
	event.sample_type = PERF_SAMPLE_IP;
	return event;
}

/*
 * Samples with the group's only member. A sample has an address and then, if asked for, branches.
 */
static struct profile profile_the_loop(void)
{
	struct profile profile = {0};

	if (!group_sample(work_exactly, WORK, 0))
		return profile;
	for (struct ring_record record; ring_next(&record);) {
		if (record.header.type != PERF_RECORD_SAMPLE)
			continue;
		profile.samples++;
		profile.in_the_loop += record.fields[0] - (uintptr_t)work_loop < LOOP_BYTES;
		profile.with_branches +=
			record.header.size > sizeof(record.header) + 2 * sizeof(uint64_t);
	}
	group_close();
	return profile;
}

#define FREQUENCY 4000

/*
 * perf record samples at a frequency by default. Linux starts at a period of 1 and lengthens it
 * until the rate fits, so the first PMIs come back to back.
 */
static void pmi_frequency(struct check *check)
{
	struct perf_event_attr event = sampled_cycles();
	int64_t allowed = perf_sysctl("perf_event_max_sample_rate");
	struct profile profile = {0};

	event.freq = 1;
	event.sample_freq = allowed == NOT_TOLD ? FREQUENCY : (uint64_t)MIN(allowed, FREQUENCY);
	do {
		if (perf_allowed(group_add(event), "sampling by frequency"))
			profile = profile_the_loop();
	} while (retry(check, !profile.samples, ATTEMPTS));
	record(check, "~samples=%u ~in_the_loop=%u", profile.samples, profile.in_the_loop);
	expect_at_least(check, "samples", profile.samples, 1);
}
REQUIREMENT(pmi_frequency, interrupts, NEEDS_PMI | NEEDS_CYCLES,
	    "Sampling at a frequency, as perf record does, gives samples",
	    "Linux, perf_event_open(2)");

/* Skid moves a sample within the loop, and carries a few into the kernel or past the loop's end. */
static void pmi_addresses(struct check *check)
{
	if (!perf_allowed(group_add(sampled_cycles()), "an event"))
		return;

	struct profile profile = profile_the_loop();

	record(check, "~samples=%u ~in_the_loop=%u", profile.samples, profile.in_the_loop);
	if (!profile.samples)
		inconclusive(check, "no sample came");
}
OBSERVATION(pmi_addresses, interrupts, NEEDS_PMI | NEEDS_CYCLES,
	    "How many samples have the address of the code that overflowed the counter");

#define SIGNAL_PERIODS 4

static _Thread_local volatile sig_atomic_t signals;

static void count_signal(int number)
{
	(void)number;
	signals++;
}

static int64_t periods_with_signals(void)
{
	struct perf_event_attr event =
		core_event(this_pmu()->caps.events[EVENT_INSTRUCTIONS].code | RING3);
	struct group_counts read;

	event.sample_period = ROOMY_PERIOD;
	signals = 0;
	if (!perf_allowed(group_add(event), "an event"))
		return 0;
	fcntl(group_file(0), F_SETOWN_EX, &(struct f_owner_ex){F_OWNER_TID, gettid()});
	fcntl(group_file(0), F_SETFL, O_ASYNC);
	group_start();
	work_exactly(SIGNAL_PERIODS * ROOMY_PERIOD + ROOMY_PERIOD / 2, 0);
	group_stop();
	if (!group_read(&read))
		perf_disturbed("another user of the PMU took the counters");
	group_close();
	return (int64_t)read.counts[0] / ROOMY_PERIOD;
}

/*
 * rr stops a replay by the overflow's signal. Linux sends it from an irq_work that the NMI queues.
 */
static void pmi_signal(struct check *check)
{
	int64_t periods;

	sigaction(SIGIO, &(struct sigaction){.sa_handler = count_signal, .sa_flags = SA_RESTART},
		  NULL);
	do
		periods = periods_with_signals();
	while (retry(check, !signals, ATTEMPTS));
	record(check, "~periods=%ld ~signals=%d", periods, signals);
	expect_range(check, "signals", signals, 1, MAX(periods, 1));
}
REQUIREMENT(pmi_signal, interrupts, NEEDS_SAMPLING,
	    "An overflow sends its signal to the task, as rr needs", "Linux, perf_event_open(2)");

/* This tries perf's :p modifier. On AMD :p means IBS, which has checks of its own. */
static void perf_precise(struct check *check)
{
	struct perf_event_attr event = sampled_cycles();

	event.precise_ip = 1;
	if (is_amd())
		skip(check, "on AMD it is IBS");
	else if (group_add(event) != 0)
		record(check, "opened=0");
	else
		record(check, "opened=1 works=%d", profile_the_loop().in_the_loop != 0);
}
OBSERVATION(perf_precise, interrupts, NEEDS_PMI | NEEDS_CYCLES,
	    "Whether Linux offers PEBS, and samples come from it");

#define AMD_TAKEN_BRANCHES 0xc4

/* This tries what perf record -b does. Zen 3 has records only for its event of taken branches. */
static void perf_branch_stack(struct check *check)
{
	struct perf_event_attr event = sampled_cycles();

	event.sample_type |= PERF_SAMPLE_BRANCH_STACK;
	event.branch_sample_type = PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_USER;

	int refusal = group_add(event);

	if (refusal && is_amd()) {
		event.config = AMD_TAKEN_BRANCHES;
		refusal = group_add(event);
	}
	if (refusal)
		record(check, "opened=0");
	else
		record(check, "opened=1 works=%d", profile_the_loop().with_branches != 0);
}
OBSERVATION(perf_branch_stack, interrupts, NEEDS_PMI | NEEDS_CYCLES,
	    "Whether Linux offers branch stacks, and samples come with them");
