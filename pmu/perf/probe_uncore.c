/* Tries the units beside the core through the PMUs that Linux has for them. */
#include <stdlib.h>

#include "lib/format.h"
#include "lib/string.h"
#include "pmu/perf/group.h"
#include "pmu/perf/pmu.h"
#include "pmu/perf/system.h"
#include "pmu/uncore_events.h"

#define WALK_LINES 1024
/* Energy counters are updated about once a millisecond, and the others at once. */
#define PATIENCE_MS 200

static char walked[WALK_LINES * CACHE_LINE_SIZE] ALIGNED(CACHE_LINE_SIZE);

static bool may_try(struct unit *unit, const char *device)
{
	if (device_type(device) == NOT_TOLD)
		unit_conclude(unit, UNIT_UNSUPPORTED,
			      "Linux has no PMU %s, or its module is not loaded", device);
	else if (!this_perf()->sees_whole_cpu)
		unit_conclude(unit, UNIT_DENIED, NEEDS_PRIVILEGE);
	return unit->state == UNIT_WORKING;
}

/*
 * Returns the event's count over reads of memory, which go on for up to `patience_ms` while it is
 * 0.
 */
static uint64_t try_event(struct unit *unit, const char *device, uint64_t code,
			  uint64_t patience_ms)
{
	struct perf_event_attr event = {.type = (uint32_t)device_type(device), .config = code};
	/* Linux moves the event of a shared unit to the CPU that drives our part of it. */
	int error = group_add_for_cpu(event, this_perf()->cpu);
	uint64_t deadline = clock_ms() + patience_ms;
	struct group_counts read = {0};

	group_start();
	while (!error) {
		work_memory(WALK_LINES, (uintptr_t)walked);
		if (!group_read(&read) || read.counts[0] || clock_ms() >= deadline)
			break;
	}
	group_close();
	if (error)
		unit_conclude(unit, UNIT_DENIED, "Linux refused its event: %s", strerror(error));
	else if (!read.time_running)
		unit_conclude(unit, UNIT_DENIED, "others hold all its counters");
	return read.counts[0];
}

static void expect_movement(struct unit *unit, const char *device, const char *name, uint64_t code)
{
	uint64_t counted = try_event(unit, device, code, PATIENCE_MS);
	size_t used = strlen(unit->evidence);

	format(unit->evidence + used, sizeof(unit->evidence) - used, " ~%s=%lu", name, counted);
	if (!counted && unit->state == UNIT_WORKING)
		unit_conclude(unit, UNIT_STUCK, "%s does not move while memory is read", device);
}

static bool may_try_amds(struct unit *unit, const char *device)
{
	if (!is_amd())
		unit_conclude(unit, UNIT_ABSENT, "only AMD has this unit");
	return is_amd() && may_try(unit, device);
}

/* An empty channel counts nothing, and perf cannot write a count, so silence proves nothing. */
static void probe_df(struct unit *unit)
{
	const char *device = device_type("amd_nb") == NOT_TOLD ? "amd_df" : "amd_nb";
	struct uncore_event event = df_event(&this_pmu()->cpu, cpuid);
	uint64_t counted = 0;

	if (!may_try_amds(unit, device))
		return;
	for (unsigned channel = 0; channel < DF_CHANNELS_TRIED && !counted; channel++)
		counted = try_event(unit, device, event.code + channel * event.channel_step, 0);
	format(unit->evidence, sizeof(unit->evidence), "~counted=%lu", counted);
	if (!counted && unit->state == UNIT_WORKING)
		unit_conclude(unit, UNIT_UNSUPPORTED, "none of the published events counts here");
}
UNIT_DRIVER(df, .probe = probe_df);

static void probe_l3(struct unit *unit)
{
	const char *device = device_type("amd_l2") == NOT_TOLD ? "amd_l3" : "amd_l2";

	if (may_try_amds(unit, device))
		expect_movement(unit, device, "counted", l3_event(&this_pmu()->cpu));
}
UNIT_DRIVER(l3, .probe = probe_l3);

static void probe_umc(struct unit *unit)
{
	if (may_try_amds(unit, "amd_umc_0"))
		expect_movement(unit, "amd_umc_0", "counted", UMC_MEMORY_CLOCKS);
}
UNIT_DRIVER(umc, .probe = probe_umc);

/* Linux lists only the events whose registers it found, each as "event=0x01". */
static void try_listed(struct unit *unit, const char *device, const char *event, const char *name)
{
	char text[32];

	if (read_line(text, sizeof(text), PMU_DEVICES "/%s/events/%s", device, event) &&
	    starts_with(text, "event="))
		expect_movement(unit, device, name, strtoull(strchr(text, '=') + 1, NULL, 16));
}

static void probe_msr(struct unit *unit)
{
	if (!may_try(unit, "msr"))
		return;
	try_listed(unit, "msr", "aperf", "aperf");
	try_listed(unit, "msr", "mperf", "mperf");
	/*
	 * Linux 6.1 lists IRPERF even where it leaves it off for the erratum. A guest cannot turn
	 * IRPERF on.
	 */
	if (!erratum(ERRATUM_IRPERF) && !is_guest())
		try_listed(unit, "msr", "irperf", "irperf");
	if (!*unit->evidence)
		unit_conclude(unit, UNIT_ABSENT, "Linux lists neither APERF and MPERF nor IRPERF");
}
UNIT_DRIVER(msr, .probe = probe_msr);

static void probe_power(struct unit *unit)
{
	if (!may_try(unit, "power"))
		return;
	try_listed(unit, "power", "energy-pkg", "package");
	if (!*unit->evidence)
		unit_conclude(unit, UNIT_ABSENT, "Linux lists no energy counter for the package");
}
UNIT_DRIVER(power, .probe = probe_power);
