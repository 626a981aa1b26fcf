/*
 * IBS through perf, which has no ring filter. An event of our thread is off whenever the core
 * sleeps. Before Linux 6.2 there are only events of a whole CPU, whose other tasks' samples are
 * dropped unread. Those stay on if the thread is stopped or blocks, which can meet erratum 1215.
 */
#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "lib/format.h"
#include "lib/string.h"
#include "pmu/ibs_sample.h"
#include "pmu/perf/group.h"
#include "pmu/perf/pmu.h"
#include "pmu/perf/ring.h"
#include "pmu/perf/system.h"

/*
 * A sample has a word of two task ids, a word with the raw data's size and IBS's capabilities, and
 * then the registers.
 */
#define FIELD_TASK	    0
#define FIELD_REGISTERS	    2
#define OP_FIELD(msr)	    (FIELD_REGISTERS + (msr) - IBS_OP_CTL)
#define FIELD_BRANCH_TARGET (OP_FIELD(IBS_DC_PHYSAD) + 1)
#define FETCH_FIELD(msr)    (FIELD_REGISTERS + (msr) - IBS_FETCH_CTL)
#define SAMPLE_TASK(record) ((pid_t)((record)->fields[FIELD_TASK] >> 32))

#define PROBE_PERIOD 0x1000
/* The way back from an NMI can take thousands of cycles. This period ends in ring 3. */
#define BEYOND_THE_HANDLER 0x8000
#define SILENT_ROUNDS	   32
#define PERIOD_LENGTHS	   7
/* This time is enough for thousands of samples, unless Linux's sample rate has collapsed. */
#define LONGEST_THROTTLE_MS 250

struct collection {
	enum unit_kind unit;
	const struct precise_sampling *sampling;
	pid_t thread;
	struct precise_run run;
	bool is_throttled;
	uint64_t throttled_ms;
};

static struct precise_sample decode(enum unit_kind unit, const uint64_t *fields)
{
	if (unit == UNIT_IBS_FETCH)
		return ibs_fetch_sample(fields[FETCH_FIELD(IBS_FETCH_CTL)],
					fields[FETCH_FIELD(IBS_FETCH_LINAD)],
					fields[FETCH_FIELD(IBS_FETCH_PHYSAD)]);
	return ibs_op_sample(&(struct ibs_op_registers){
		.rip = fields[OP_FIELD(IBS_OP_RIP)],
		.data = fields[OP_FIELD(IBS_OP_DATA)],
		.data2 = fields[OP_FIELD(IBS_OP_DATA2)],
		.data3 = fields[OP_FIELD(IBS_OP_DATA3)],
		.dc_linad = fields[OP_FIELD(IBS_DC_LINAD)],
		.dc_physad = fields[OP_FIELD(IBS_DC_PHYSAD)],
		.br_target = this_pmu()->caps.ibs & IBS_CAP_BRANCH_TARGET
				     ? fields[FIELD_BRANCH_TARGET]
				     : 0,
	});
}

/* Linux's handler is long, and IBS samples it too. So only samples of ring 3 are judged. */
static void take(struct collection *collection, const struct ring_record *record)
{
	const struct precise_sampling *sampling = collection->sampling;
	struct precise_run *run = &collection->run;
	bool in_ring3 =
		(record->header.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_USER;

	if (SAMPLE_TASK(record) != collection->thread || run->samples == run->wanted ||
	    (sampling->take && !in_ring3))
		return;
	run->samples++;

	struct precise_sample sample = decode(collection->unit, record->fields);

	if (sampling->take && sampling->take(&sample, sampling->context))
		run->wanted = run->samples;
}

/*
 * Only a sample shows that a throttle is over. Linux 6.16 restarts the event before it writes the
 * unthrottle record, so at a short period that record comes after the next throttle record. The
 * sample that causes a throttle follows the throttle record, which may be missing if the ring was
 * full.
 */
static void drain(struct collection *collection)
{
	bool was_full = false, follows_throttle = false;

	for (struct ring_record record; ring_next(&record);) {
		was_full |= ring_is_full(2 * (size_t)record.header.size);
		if (record.header.type == PERF_RECORD_SAMPLE) {
			take(collection, &record);
			collection->is_throttled = follows_throttle;
		}
		follows_throttle = record.header.type == PERF_RECORD_THROTTLE;
		collection->is_throttled |= follows_throttle || was_full;
	}
}

static void work(const struct precise_sampling *sampling, uint64_t iterations)
{
	(sampling->work ? sampling->work : work_mixed)(iterations,
						       (uintptr_t)this_pmu()->mixed_buffer);
}

/* Linux ends a throttle at its next tick, which an idle core may not have. So the thread spins. */
static bool wait_out_throttle(struct collection *collection)
{
	while (collection->is_throttled && collection->run.samples < collection->run.wanted) {
		uint64_t start = clock_ms();

		work(collection->sampling, PROBE_PERIOD);
		drain(collection);
		collection->throttled_ms += clock_ms() - start;
		if (collection->throttled_ms >
		    (uint64_t)LONGEST_THROTTLE_MS + collection->run.samples)
			return false;
	}
	return true;
}

static void collect(struct collection *collection)
{
	const struct precise_sampling *sampling = collection->sampling;
	struct precise_run *run = &collection->run;

	for (unsigned silent = 0; run->samples < run->wanted && silent < SILENT_ROUNDS;) {
		unsigned before = run->samples;
		uint64_t period = sampling->period + before % PERIOD_LENGTHS * IBS_PERIOD_STEP;

		if (sampling->varied)
			ioctl(group_file(0), PERF_EVENT_IOC_PERIOD, &period);
		/* An iteration takes at least one cycle, op and fetch. */
		work(sampling, sampling->period);
		drain(collection);
		if (!wait_out_throttle(collection)) {
			perf_disturbed("Linux throttled the sampling");
			return;
		}
		silent = run->samples == before ? silent + 1 : 0;
	}
}

/*
 * Our threads never sleep while they sample, but a signal can stop them. The core then sleeps with
 * IBS on, which can meet erratum 1215.
 */
static bool may_sample_whole_cpu(void)
{
	return !has_erratum_1215() || !linux_system()->nmi_hazard;
}

static int open_event(struct perf_event_attr event)
{
	int error = group_add(event);

	return error == EINVAL && may_sample_whole_cpu()
		       ? group_add_for_cpu(event, this_perf()->cpu)
		       : error;
}

static struct precise_run sample_unit(enum unit_kind unit, const struct precise_sampling *asked)
{
	struct precise_sampling lengthened = *asked;
	const struct precise_sampling *sampling = asked->take ? &lengthened : asked;

	lengthened.period = MAX(asked->period, BEYOND_THE_HANDLER);

	struct collection collection = {.unit = unit,
					.sampling = sampling,
					.thread = gettid(),
					.run.wanted = sampling->wanted};
	struct perf_event_attr event = {
		.type = (uint32_t)device_type(unit_name(unit)),
		.config = ibs_mode_bits(unit, sampling),
		.sample_period = sampling->period,
		.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_RAW,
		.pinned = 1,
	};
	struct group_counts counts;

	if (perf_allowed(open_event(event), "IBS") && group_map_ring()) {
		group_start();
		if (sampling->iterations)
			work(sampling, sampling->iterations);
		else
			collect(&collection);
		group_stop();
		drain(&collection);
		if (!group_read(&counts))
			perf_disturbed("another profiler has IBS");
	}
	group_close();
	return collection.run;
}

static bool follows_threads(enum unit_kind unit)
{
	int error = group_add((struct perf_event_attr){
		.type = (uint32_t)device_type(unit_name(unit)), .sample_period = PROBE_PERIOD});

	group_close();
	return error != EINVAL;
}

static void probe(struct unit *unit, enum unit_kind kind)
{
	const struct precise_sampling one = {.period = PROBE_PERIOD, .wanted = 1};

	if (!this_pmu()->caps.ibs) {
		unit_conclude(unit, UNIT_ABSENT,
			      is_amd() ? "CPUID does not list IBS" : "only AMD has IBS");
		return;
	}
	format(unit->layout, sizeof(unit->layout), "capabilities=%#x", this_pmu()->caps.ibs);
	if (device_type(unit_name(kind)) == NOT_TOLD)
		unit_conclude(unit, UNIT_ABSENT, "CPUID lists IBS, but Linux did not set it up");
	else if (!this_perf()->sees_whole_cpu)
		unit_conclude(unit, UNIT_DENIED, NEEDS_PRIVILEGE);
	else if (!may_sample_whole_cpu() && !follows_threads(kind))
		unit_conclude(
			unit, UNIT_DENIED,
			"before Linux 6.2 it could meet erratum 1215, which may panic this Linux");
	else if (!sample_unit(kind, &one).samples)
		unit_conclude(unit, perf_disturbance() ? UNIT_DENIED : UNIT_STUCK, "%s",
			      perf_disturbance() ? perf_disturbance() : "no sample comes");
}

static void probe_op(struct unit *unit)
{
	probe(unit, UNIT_IBS_OP);
}

static struct precise_run sample_ops(const struct precise_sampling *sampling)
{
	return sample_unit(UNIT_IBS_OP, sampling);
}
UNIT_DRIVER(ibs_op, .probe = probe_op, .sample = sample_ops);

static void probe_fetch(struct unit *unit)
{
	probe(unit, UNIT_IBS_FETCH);
	if (unit->state == UNIT_STUCK && !(this_pmu()->caps.ibs & IBS_CAP_FETCH))
		unit_conclude(unit, UNIT_ABSENT, "CPUID does not list fetch sampling");
}

static struct precise_run sample_fetches(const struct precise_sampling *sampling)
{
	return sample_unit(UNIT_IBS_FETCH, sampling);
}
UNIT_DRIVER(ibs_fetch, .probe = probe_fetch, .sample = sample_fetches);
