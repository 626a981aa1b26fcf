/* What Linux adds to counting: system calls, context switches, and reading without a call. */
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "harness/known_count.h"
#include "harness/platform.h"
#include "pmu/perf/group.h"
#include "pmu/perf/pmu.h"
#include "pmu/perf/ring.h"

#define NAP_NS 20000

static uint64_t work_around_a_nap(uint64_t iterations, uint64_t unused)
{
	work_loop(iterations, unused);
	syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = NAP_NS}, NULL);
	return work_loop(iterations, unused);
}

/*
 * Linux stops and saves a task's counters when it sleeps, and loads them again afterwards, perhaps
 * after the core was powered down. A write that is cut short or a stop that is late shows here.
 */
static void count_across_switches(struct check *check)
{
	static const struct workload napping = {"nap", work_around_a_nap,
						.instructions = 2 * LOOP_INSTRUCTIONS};

	expect_known_count(check, counting_of(EVENT_INSTRUCTIONS, &napping, LOOP_ITERATIONS));
}
REQUIREMENT(count_across_switches, counting, NEEDS_INSTRUCTIONS,
	    "A task's count is exact although it sleeps in between", "Linux, perf_event_open(2)");

#define CALLS 32
/* Linux's entry code saves 15 registers and restores them. */
#define LEAST_PER_CALL 30
/* The loop around SYSCALL takes at most this many instructions for each call. */
#define MOST_IN_RING3 8

static uint64_t work_system_calls(uint64_t iterations, uint64_t unused)
{
	uint64_t result = unused;

	while (iterations--)
		__asm__ volatile("syscall" : "=a"(result) : "a"(SYS_getppid) : "rcx", "r11");
	return result;
}

static int64_t count_calls(uint64_t rings, int64_t least, int64_t most)
{
	static const struct workload calls = {"system_calls", .run = work_system_calls};
	struct counting counting = counting_of(EVENT_INSTRUCTIONS, &calls, CALLS);

	counting.counted_rings = rings;
	counting.least = least;
	counting.most = most;
	return count_events(counting).events;
}

/* SDM and APM: OS counts ring 0, where Linux serves a system call, and USR does not. */
static void count_system_calls(struct check *check)
{
	int64_t least_in_kernel = (int64_t)CALLS * LEAST_PER_CALL;
	int64_t most_in_user = (int64_t)CALLS * MOST_IN_RING3;
	int64_t in_kernel = count_calls(RING0, least_in_kernel, INT64_MAX);
	int64_t in_user = count_calls(RING3, CALLS, most_in_user);

	record(check, "calls=%d ~ring0=%ld ~ring3=%ld", CALLS, in_kernel, in_user);
	expect_at_least(check, "instructions in ring 0", in_kernel, least_in_kernel);
	if (in_user > most_in_user && traits()->kernel_in_ring3) {
		finding(check, "xen-pv-kernel-in-ring3", "calls=%d ~ring3=%ld", CALLS, in_user);
		check_conclude(check, VERDICT_KNOWN, "xen-pv-kernel-in-ring3");
		return;
	}
	expect_range(check, "instructions in ring 3", in_user, CALLS, most_in_user);
}
REQUIREMENT(count_system_calls, counting, NEEDS_INSTRUCTIONS | NEEDS_RING0_COUNTS,
	    "The kernel's work for a task counts in ring 0, and only there",
	    "SDM, IA32_PERFEVTSELx; APM, PerfEvtSel");

#define RDPMC_LIMIT_US 5000000

/*
 * Follows the protocol of struct perf_event_mmap_page. Returns false if Linux does not allow RDPMC
 * just now.
 */
static bool read_by_rdpmc(int64_t *count)
{
	const volatile struct perf_event_mmap_page *page = ring_page();
	uint32_t sequence;

	do {
		sequence = page->lock;

		uint32_t index = page->index;
		unsigned unused_bits = 64 - page->pmc_width;

		if (!page->cap_user_rdpmc || !index)
			return false;
		*count = page->offset +
			 ((int64_t)(__builtin_ia32_rdpmc((int)index - 1) << unused_bits) >>
			  unused_bits);
	} while (page->lock != sequence);
	return true;
}

static void try_rdpmc(void *unused)
{
	int64_t count;

	(void)unused;
	read_by_rdpmc(&count);
}

/* Linux may offer RDPMC on the event's page and still leave CR4.PCE clear. */
static bool expect_rdpmc_to_run(struct check *check)
{
	char failure[FAILURE_SIZE];
	bool faults = !platform_guard(try_rdpmc, NULL, RDPMC_LIMIT_US, failure);

	if (faults && traits()->kernel_in_ring3) {
		finding(check, "xen-pv-rdpmc-faults", "offered=1 faults=1");
		check_conclude(check, VERDICT_KNOWN, "xen-pv-rdpmc-faults");
		return false;
	}
	return expect_eq(check, "faults of RDPMC", faults, 0);
}

/*
 * PAPI and many benchmarks read their counters with RDPMC. The count that read() gives must lie
 * between the RDPMCs before and after it.
 */
static void perf_rdpmc(struct check *check)
{
	uint64_t select = this_pmu()->caps.events[EVENT_INSTRUCTIONS].code | RING3;
	struct group_counts read;
	int64_t before;
	int64_t after;

	if (!perf_allowed(group_add(core_event(select)), "an event") ||
	    !perf_allowed(ring_map(group_file(0), 0), "an event's page"))
		return;
	group_start();
	work_loop(LOOP_ITERATIONS, 0);
	if (!expect_rdpmc_to_run(check))
		return;
	if (!read_by_rdpmc(&before) || !group_read(&read) || !read_by_rdpmc(&after)) {
		skip(check, "Linux does not allow RDPMC");
		return;
	}
	record(check, "~before=%ld ~by_call=%lu ~after=%ld", before, read.counts[0], after);
	expect_range(check, "count by system call", (int64_t)read.counts[0], before, after);
	/* read() uses RDPMC too, so where that loses the upper bits both are wrong alike. */
	expect_at_most(check, "count by RDPMC", after, INT32_MAX);
}
REQUIREMENT(perf_rdpmc, counting, NEEDS_INSTRUCTIONS,
	    "A program that reads its counter with RDPMC gets what read() gives",
	    "Linux, perf_event_open(2)");
