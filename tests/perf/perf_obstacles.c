/*
 * These checks find what Linux puts between a user and a healthy PMU. Each obstacle is a finding
 * with a remedy.
 */
#include <errno.h>

#include "harness/check.h"
#include "pmu/perf/group.h"
#include "pmu/perf/pmu.h"
#include "pmu/perf/ring.h"
#include "pmu/perf/system.h"

/* By default perf record asks for this many samples a second, and this many pages for each CPU. */
#define PERF_DEFAULT_RATE  4000
#define PERF_DEFAULT_PAGES 128

/*
 * core_works fails if Linux refuses events. This check names the cause, even where there is no PMU.
 */
static void perf_access(struct check *check)
{
	struct finding_id denial = perf_denial();

	record(check, "ring3=%d ring0=%d whole_cpu=%d", !denial.name, traits()->counts_ring0,
	       this_perf()->sees_whole_cpu);
	if (denial.name)
		record_finding(check, denial, "errno=%d", this_perf()->refusal);
	else if (this_perf()->has_driver && !traits()->counts_ring0)
		finding(check, "perf-user-ring-only", "ring0=0");
}
OBSERVATION(perf_access, core, RUNS_ALWAYS, "Which rings and tasks Linux lets this user count");

/*
 * Our other events are pinned, and push aside those of a `perf stat -a`. A group that is not pinned
 * reveals such events: if the group needs every free counter, it runs only part of the time.
 */
static bool must_take_turns(uint64_t counters)
{
	struct perf_event_attr event = core_event(this_pmu()->caps.events[EVENT_BRANCHES].code);
	struct group_counts read;

	event.pinned = 0;
	while (group_size() < count_bits(counters) && perf_allowed(group_add(event), "an event"))
		;
	group_start();
	work_exactly(ROOMY_PERIOD, 0);
	group_stop();
	return group_read(&read) && read.time_running < read.time_enabled / 2;
}

static void perf_free_counters(struct check *check)
{
	uint64_t general = this_pmu()->usable & GENERAL_COUNTERS;
	unsigned held = count_bits(this_perf()->held);
	bool watchdog = held && linux_system()->nmi_watchdog == 1;

	if (!general && !held) {
		skip(check, "no counter can be used");
		return;
	}

	bool shared = general && must_take_turns(general);

	record(check, "free=%u held=%u shared=%d", count_bits(this_pmu()->usable), held, shared);
	if (watchdog)
		finding(check, "watchdog-holds-counter", "nmi_watchdog=1");
	if (held > watchdog || shared)
		finding(check, "counters-held-by-others", "pinned=%u shared=%d", held - watchdog,
			shared);
}
OBSERVATION(perf_free_counters, core, RUNS_ALWAYS,
	    "How many counters the NMI watchdog and other programs leave");

/* Linux lowers the rate whenever PMIs are slow, and never raises it again. */
static void perf_sample_rate(struct check *check)
{
	int64_t rate = linux_system()->max_sample_rate;

	if (rate == NOT_TOLD) {
		skip(check, "/proc/sys does not tell it");
		return;
	}
	record(check, "~max_sample_rate=%ld", rate);
	if (rate < PERF_DEFAULT_RATE)
		finding(check, "sample-rate-collapsed", "~max_sample_rate=%ld", rate);
}
OBSERVATION(perf_sample_rate, core, NEEDS_COUNTERS,
	    "Whether the highest sample rate has fallen below perf's default");

/* perf maps a buffer on every CPU at once, so each of ours is kept until all have tried. */
static int try_buffer(struct check *check, size_t pages)
{
	int error = ring_map(group_file(0), pages);

	meet_other_cpus(check);
	ring_unmap();
	meet_other_cpus(check);
	return error;
}

/* perf takes kernel.perf_event_mlock_kb, less the control page, down to a power of two. */
static size_t pages_that_perf_takes(void)
{
	int64_t allowed_kb = linux_system()->mlock_kb;
	size_t pages = PERF_DEFAULT_PAGES;

	while (allowed_kb != NOT_TOLD && pages > 1 &&
	       (pages + 1) * RING_PAGE_SIZE > (size_t)allowed_kb * KIB)
		pages /= 2;
	return pages;
}

/*
 * perf record dies before its first sample if it cannot map its buffer. EPERM is the limit on
 * locked memory, which is a setting. ENOMEM for half a megabyte is a fault: Linux 4.19.21 compared
 * the size with the wrong limit, and so refused it on healthy machines.
 */
static void perf_ring_buffer(struct check *check)
{
	struct perf_event_attr timer = {
		.type = PERF_TYPE_SOFTWARE, .exclude_kernel = 1, .sample_period = UINT32_MAX};

	if (perf_denial().name) {
		skip(check, "Linux lets this user open no event");
		return;
	}
	perf_allowed(group_add(timer), "an event");

	int usual = try_buffer(check, PERF_DEFAULT_PAGES);
	int perfs = try_buffer(check, pages_that_perf_takes());

	record(check, "pages=%d errno=%d perf_can_map=%d", PERF_DEFAULT_PAGES, usual, !perfs);
	if (usual == EPERM) {
		finding(check, "locked-memory-limit", "pages=%d", PERF_DEFAULT_PAGES);
		inconclusive(check, "this user may not lock that much memory");
	} else if (!expect_eq(check, "errno of mmap", usual, 0)) {
		finding(check, "ring-buffer-refused", "pages=%d errno=%d", PERF_DEFAULT_PAGES,
			usual);
	}
}
REQUIREMENT(perf_ring_buffer, core, NEEDS_NOTHING,
	    "A ring buffer of perf's default size can be mapped on every CPU",
	    "Linux, perf_event_open(2) and commit 528871b45602");
