/*
 * The hunt for "NMI received for unknown reason", from inside Linux. tests/bare/ibs_unknown_nmi.c
 * explains the erratum.
 *
 * Linux counts every NMI in the row NMI of /proc/interrupts, and one that IBS or a core counter
 * accounts for in the row PMI too. The difference also has backtraces, the firmware's error reports
 * and the late PMIs of another profiler. So the erratum is named only if the difference grows in
 * several rounds, and never in the controls between them.
 */
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "harness/check.h"
#include "lib/format.h"
#include "lib/number.h"
#include "lib/string.h"
#include "pmu/perf/group.h"
#include "pmu/perf/pmu.h"
#include "pmu/perf/system.h"

#define PERIOD		       0x2000
#define SLEEP_US	       2000
#define ROUNDS		       4
#define MOST_SAMPLES_PER_SLEEP 32
/* In /proc/stat, the idle time follows those of user, nice and system. */
#define STAT_IDLE 3
/* The NMI watchdog interrupts a busy core every few seconds. More PMIs are a profiler's. */
#define WATCHDOG_PMIS 2

enum cell {
	IBS_ASLEEP,
	IBS_BUSY,
	NO_IBS,
	CELLS
};

struct tally {
	int64_t unknown, pmis, idle_ms;
};

/* All CPUs share these. rounds_hit has a bit for each round in which an NMI went unclaimed. */
static uint64_t rounds_hit[CELLS];
static bool profiler_seen;

static void close_table(FILE **table)
{
	if (*table)
		(void)fclose(*table);
	*table = NULL;
}

static bool read_word(FILE **table, char word[32])
{
	if (*table && fscanf(*table, "%31s", word) == 1)
		return true;
	close_table(table);
	return false;
}

/* Returns the number in column `place`, counted from 0, of the row with that label. */
static uint32_t read_cell(FILE **table, const char *label, unsigned place)
{
	char word[32] = "";

	while (strcmp(word, label) != 0 && read_word(table, word))
		;
	for (unsigned i = 0; read_word(table, word); i++) {
		uint64_t number;

		if (i == place && parse_number(word, &number))
			return (uint32_t)number;
	}
	perf_disturbed("/proc does not tell the NMIs and the idle time of this CPU");
	return 0;
}

struct reading {
	uint32_t nmis, pmis, idle_ticks;
};

static struct reading read_proc(void)
{
	FILE *interrupts = fopen("/proc/interrupts", "re"), *times = fopen("/proc/stat", "re");
	struct reading now;
	unsigned column = 0;
	char name[32], own[32];

	/* The heading names the CPUs that are online. */
	format(own, sizeof(own), "CPU%u", this_perf()->cpu);
	while (read_word(&interrupts, name) && strcmp(name, own) != 0)
		column++;
	now.nmis = read_cell(&interrupts, "NMI:", column);
	now.pmis = read_cell(&interrupts, "PMI:", column);
	format(own, sizeof(own), "cpu%u", this_perf()->cpu);
	now.idle_ticks = read_cell(&times, own, STAT_IDLE);
	close_table(&interrupts);
	close_table(&times);
	return now;
}

static uint64_t cycles_sampled(void)
{
	struct group_counts read;

	if (!group_read(&read))
		perf_disturbed("another profiler has IBS");
	return read.counts[0];
}

/* The busy control takes as many samples as the sleeps did, unless Linux throttles it for long. */
static void stay_busy(uint64_t cycles, unsigned most_ms)
{
	uint64_t end = clock_ms() + most_ms;

	while (cycles_sampled() < cycles && clock_ms() < end && !perf_disturbance())
		work_exactly(16 * (uint64_t)PERIOD, 0);
}

/*
 * IBS stays on throughout, since Linux claims one NMI with no valid bit for each stop. The work
 * between the sleeps varies, so that they begin at every point of the period.
 */
static void run_cell(enum cell cell, unsigned round, unsigned sleeps, struct tally *tallies)
{
	struct perf_event_attr ibs = {
		.type = (uint32_t)device_type("ibs_op"), .sample_period = PERIOD, .pinned = 1};
	static _Thread_local uint64_t cycles;
	struct reading before = read_proc();

	if (cell != NO_IBS && !perf_disturbance())
		perf_allowed(group_add_for_cpu(ibs, this_perf()->cpu), "IBS");
	/* Linux's message about one NMI is sampled too, and may bring more. So the samples are
	 * capped. */
	ioctl(group_file(0), PERF_EVENT_IOC_REFRESH, sleeps * MOST_SAMPLES_PER_SLEEP);
	if (cell == IBS_BUSY)
		stay_busy(cycles, sleeps * SLEEP_US / 1000);
	for (unsigned i = 0; i < sleeps && cell != IBS_BUSY; i++) {
		work_exactly(LOOP_INSTRUCTIONS + (uint64_t)PERIOD * i / sleeps, 0);
		usleep(SLEEP_US);
	}
	group_stop();
	if (cell == IBS_ASLEEP)
		cycles = cycles_sampled();
	group_close();

	struct reading after = read_proc();
	uint32_t pmis = after.pmis - before.pmis;
	/* An NMI that both IBS and the watchdog account for is two PMIs. */
	int32_t unknown = MAX((int32_t)(after.nmis - before.nmis - pmis), 0);

	tallies[cell].unknown += unknown;
	tallies[cell].pmis += pmis;
	tallies[cell].idle_ms +=
		(after.idle_ticks - before.idle_ticks) * 1000L / sysconf(_SC_CLK_TCK);
	if (unknown)
		__atomic_or_fetch(&rounds_hit[cell], BIT(round), __ATOMIC_SEQ_CST);
	if (cell == NO_IBS && pmis > WATCHDOG_PMIS)
		__atomic_store_n(&profiler_seen, true, __ATOMIC_SEQ_CST);
}

static void conclude(struct check *check, const struct tally *tallies, unsigned sleeps)
{
	const struct tally *asleep = &tallies[IBS_ASLEEP], *busy = &tallies[IBS_BUSY];

	record(check, "sleeps=%u ~unknown=%ld ~busy=%ld ~control=%ld ~samples=%ld ~idle_ms=%ld",
	       sleeps, asleep->unknown, busy->unknown, tallies[NO_IBS].unknown, asleep->pmis,
	       asleep->idle_ms);
	if (profiler_seen) {
		inconclusive(check, "another profiler is sampling");
	} else if (rounds_hit[NO_IBS]) {
		inconclusive(check, "NMIs that perf does not claim come without IBS too");
	} else if (count_bits(rounds_hit[IBS_BUSY]) > 1) {
		expect_eq(check, "NMIs with no source, IBS and busy", busy->unknown, 0);
	} else if (rounds_hit[IBS_BUSY] || count_bits(rounds_hit[IBS_ASLEEP]) == 1) {
		inconclusive(check, "too few NMIs went unclaimed to tell why; try effort=thorough");
	} else if (asleep->unknown) {
		finding(check, "ibs-valid-lost-in-cc6", "sleeps=%u ~unknown=%ld busy=0 control=0",
			sleeps, asleep->unknown);
		if (!excused_by(check, ERRATUM_IBS_VALID_LOST))
			expect_eq(check, "NMIs with no source, IBS and idle", asleep->unknown, 0);
	} else if (asleep->idle_ms < (int64_t)sleeps * SLEEP_US / 1000 / 2) {
		skip(check, "other programs keep the CPUs from sleeping");
	} else if (asleep->pmis < sleeps / 8 || busy->pmis <= (int64_t)ROUNDS * WATCHDOG_PMIS) {
		inconclusive(check, "IBS took too few samples");
	} else {
		expect_eq(check, "NMIs with no source, IBS and idle", asleep->unknown, 0);
	}
}

/* A core powers down only if all its threads sleep, so the CPUs keep in step. */
static void provoke_nmis(struct check *check)
{
	struct tally tallies[CELLS] = {0};
	unsigned sleeps = by_effort(128, 256, 2048);

	for (unsigned step = 0; step < ROUNDS * CELLS; step++) {
		run_cell(step % CELLS, step / CELLS, sleeps, tallies);
		if (!meet_other_cpus(check))
			return;
	}
	conclude(check, tallies, ROUNDS * sleeps);
}
REQUIREMENT(provoke_nmis, hazardous, NEEDS_UNIT(IBS_OP) | ON_REQUEST | ESSENTIAL,
	    "With `provoke=nmis`: Linux claims every NMI while IBS samples cores that sleep",
	    "Linux, perf_ibs_handle_irq()");
