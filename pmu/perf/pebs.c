/* PEBS through perf: an event with precise_ip, as perf's :pp asks for it. */
#include "pmu/pebs.h"

#include <asm/perf_regs.h>

#include "pmu/perf/group.h"
#include "pmu/perf/pmu.h"
#include "pmu/perf/ring.h"
#include "pmu/perf/system.h"

/* A sample has the address, the registers' ABI, and then the two registers. */
#define FIELD_ADDRESS 0
#define FIELD_ABI     1
#define FIELD_RSI     2
#define FIELD_RDI     3

/* Linux chooses the counter. */
static struct pebs_event sampled_event(void)
{
	return pebs_event(!runs_on(UARCH_WITH_PREC_DIST));
}

static int open_precise(uint64_t period)
{
	struct perf_event_attr event = core_event(sampled_event().code | RING3);

	event.sample_period = period;
	event.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_REGS_INTR;
	event.sample_regs_intr = BIT(PERF_REG_X86_SI) | BIT(PERF_REG_X86_DI);
	event.precise_ip = 2;
	if (!group_add(event))
		return 0;
	event.precise_ip = 1;
	return group_add(event);
}

static void hand_over(const struct precise_sampling *sampling, const uint64_t *fields)
{
	/*
	 * Where a PEBS record may have no registers, Linux substitutes others without saying so.
	 * Linux 7.3 leaves the registers out of a sample that has skidded into the kernel.
	 */
	const struct precise_sample sample = {
		.has_address = true,
		.address = fields[FIELD_ADDRESS],
		.has_arguments = fields[FIELD_ABI] != PERF_SAMPLE_REGS_ABI_NONE && !is_guest() &&
				 !runs_on(UARCH(CORE2) | UARCH(BONNELL)),
		.laps_left = fields[FIELD_RDI],
		.buffer = fields[FIELD_RSI],
	};

	if (sampling->take)
		sampling->take(&sample, sampling->context);
}

static struct precise_run sample_records(const struct precise_sampling *sampling)
{
	struct precise_run run = {.wanted = sampling->periods};

	if (perf_allowed(open_precise(sampling->period), "a precise event") &&
	    group_sample(work_mixed,
			 pebs_laps(sampled_event(), sampling->period, sampling->periods),
			 (uintptr_t)this_pmu()->mixed_buffer)) {
		for (struct ring_record record; ring_next(&record);) {
			if (record.header.type != PERF_RECORD_SAMPLE) {
				perf_disturbed("Linux throttled the sampling, or dropped samples");
				continue;
			}
			run.samples++;
			hand_over(sampling, record.fields);
		}
	}
	group_close();
	return run;
}

/*
 * QEMU's -cpu host passes on CPUID's PEBS bits, but clears the record format. Linux takes format 0
 * for Core 2's, and so accepts :p but not :ppp. Every core whose PEBS a hypervisor can lend has
 * :ppp.
 */
static bool lacks_format(void)
{
	char line[16];

	return is_guest() && read_line(line, sizeof(line), PMU_DEVICES "/cpu/caps/max_precise") &&
	       line[0] < '3';
}

static void probe_pebs(struct unit *unit)
{
	if (perf_denies(unit) || !pebs_is_listed(unit))
		return;
	if (lacks_format()) {
		unit_conclude_hidden(unit, "no format of PEBS is listed");
		return;
	}

	int refusal = open_precise(PEBS_PERIOD);

	group_close();
	if (refusal)
		unit_conclude_hidden(unit, "Linux offers no PEBS");
	else
		pebs_try(unit);
	perf_excuse_if_disturbed(unit);
}
UNIT_DRIVER(pebs, .probe = probe_pebs, .sample = sample_records);
