#include "pmu/bare/pebs_buffer.h"

#include "arch/x86/user.h"
#include "lib/format.h"
#include "lib/string.h"
#include "pmu/bare/counters.h"

#define MISC_ENABLE_NO_PEBS	    BIT(12)
#define PERF_CAPABILITIES_PEBS_REGS BIT(7)

#define FORMAT_COUNTERS	   1
#define FORMAT_EVENTING_IP 2
#define FORMAT_ADAPTIVE	   4
/* Before this format, the fixed counters' reset values follow only 8 general ones. */
#define FORMAT_32_RESETS  5
#define LAST_KNOWN_FORMAT 6

/* The spare room lets a surplus of records show. */
#define ROOMY_CAPACITY (PEBS_PERIODS + 3)

/* The wraps are this far apart, since counters that wrap together may share a record. */
#define STAGGER 64

#define WORD sizeof(uint64_t)

/* From Nehalem to Skylake only these have PEBS, even where there are eight counters. */
#define FIRST_FOUR_COUNTERS MASK(4)

/* The indexes of the words in a record up to format 3. */
#define OLD_RIP		1
#define OLD_RSI		6
#define OLD_RDI		7
#define OLD_COUNTERS	18 /* Before format 3, this is the whole global status. */
#define OLD_EVENTING_IP 22
/* The indexes in an adaptive record whose first extra group is the registers. */
#define BASIC_EVENTING_IP 1
#define BASIC_COUNTERS	  2
#define BASIC_WORDS	  4
#define GPRS_RSI	  (BASIC_WORDS + 8)
#define GPRS_RDI	  (BASIC_WORDS + 9)

#define MEMORY_WORDS 4
#define GPRS_WORDS   18
#define XMM_WORDS    32

struct ds_area {
	uint64_t branch_trace[4];
	uint64_t base, index, limit, threshold;
	uint64_t resets[FIRST_FIXED + 16];
};

struct pebs {
	uint64_t buffer[PAGE_SIZE / WORD] ALIGNED(CACHE_LINE_SIZE);
	volatile struct ds_area area;
	struct pebs_event event;
	unsigned format;
	bool has_groups, has_registers;
	bool is_on;
};

static PER_CPU(struct pebs, cpu_pebs);

bool pebs_has_groups(void)
{
	return this_cpu(cpu_pebs)->has_groups;
}

struct pebs_setup pebs_usual_setup(void)
{
	return (struct pebs_setup){.period = PEBS_PERIOD,
				   .capacity = ROOMY_CAPACITY,
				   .threshold = ROOMY_CAPACITY + 1,
				   .groups = PEBS_GPRS,
				   .adaptive = pebs_has_groups()};
}

size_t pebs_record_size(const struct pebs_setup *setup)
{
	static const uint8_t old_words[FORMAT_ADAPTIVE] = {18, 22, 24, 25};
	unsigned format = this_cpu(cpu_pebs)->format;
	uint64_t groups = setup->adaptive ? setup->groups : 0;

	if (format < FORMAT_ADAPTIVE)
		return old_words[format] * WORD;
	return WORD * (BASIC_WORDS + (groups & PEBS_MEMORY ? MEMORY_WORDS : 0) +
		       (groups & PEBS_GPRS ? GPRS_WORDS : 0) + (groups & PEBS_XMM ? XMM_WORDS : 0) +
		       (groups & PEBS_LBR ? (bits(groups, 31, 24) + 1) * PEBS_LBR_ENTRY_WORDS : 0));
}

const uint64_t *pebs_buffer(void)
{
	return this_cpu(cpu_pebs)->buffer;
}

size_t pebs_written(void)
{
	return this_cpu(cpu_pebs)->area.index - (uintptr_t)pebs_buffer();
}

void pebs_rewind(void)
{
	this_cpu(cpu_pebs)->area.index = (uintptr_t)pebs_buffer();
}

static void fill_area(struct pebs *pebs, const struct pebs_setup *setup)
{
	uintptr_t base = (uintptr_t)pebs->buffer;
	size_t size = pebs_record_size(setup);

	memset(pebs->buffer, 0, sizeof(pebs->buffer));
	pebs->area.base = pebs->area.index = base;
	pebs->area.limit = base + MIN(setup->capacity, sizeof(pebs->buffer) / size) * size;
	pebs->area.threshold = base + setup->threshold * size;
}

/* The select gets no INT bit, since the PMI comes from the buffer's threshold. */
static void arm(struct pebs *pebs, unsigned counter, uint64_t select, uint64_t distance,
		uint64_t later_periods)
{
	bool follows_eight = is_fixed(counter) && pebs->format < FORMAT_32_RESETS;

	pebs->area.resets[follows_eight ? counter - FIRST_FIXED + CLASSIC_GENERAL_COUNTERS
					: counter] = -later_periods & counter_mask(counter);
	counter_select_raw(counter, select | RING3);
	counter_arm(counter, distance);
}

static void turn_on(struct pebs *pebs, const struct pebs_setup *setup, uint64_t counters)
{
	fill_area(pebs, setup);
	pebs->is_on = true;
	pmu_write(IA32_DS_AREA, (uintptr_t)&pebs->area);
	if (pebs->has_groups)
		pmu_write(MSR_PEBS_DATA_CFG, setup->groups);
	pmu_write(IA32_PEBS_ENABLE, counters);
}

void pebs_turn_off(void)
{
	struct pebs *pebs = this_cpu(cpu_pebs);

	if (!pebs->is_on)
		return;
	pebs->is_on = false;
	pmu_write(IA32_PEBS_ENABLE, 0);
	pmu_write(IA32_DS_AREA, 0);
	if (pebs->has_groups)
		pmu_write(MSR_PEBS_DATA_CFG, 0);
}

void pebs_prepare_buffer(void)
{
	struct pebs *pebs = this_cpu(cpu_pebs);

	for (size_t i = 0; i < ARRAY_SIZE(pebs->area.resets); i++)
		pebs->area.resets[i] = 0;
	turn_on(pebs,
		&(struct pebs_setup){.capacity = ROOMY_CAPACITY, .threshold = ROOMY_CAPACITY + 1},
		0);
}

void pebs_run(const struct pebs_setup *setup, unsigned periods)
{
	struct pebs *pebs = this_cpu(cpu_pebs);
	struct pebs_event event = pebs->event;

	arm(pebs, event.counter, event.code | (setup->adaptive ? EVTSEL_ADAPTIVE : 0),
	    setup->period, setup->period);
	turn_on(pebs, setup, BIT(event.counter));
	counters_run(BIT(event.counter), RING3, work_mixed,
		     pebs_laps(event, setup->period, periods), (uintptr_t)this_pmu()->mixed_buffer);
	pebs_turn_off();
	counters_reset();
}

unsigned pebs_switch_while_running(bool on)
{
	struct pebs *pebs = this_cpu(cpu_pebs);
	struct pebs_event event = pebs->event;
	const struct pebs_setup setup = {.capacity = ROOMY_CAPACITY,
					 .threshold = ROOMY_CAPACITY + 1};

	arm(pebs, event.counter, event.code, PEBS_PERIOD, PEBS_PERIOD);
	turn_on(pebs, &setup, on ? 0 : BIT(event.counter));
	counters_start(BIT(event.counter));
	pmu_write(IA32_PEBS_ENABLE, on ? BIT(event.counter) : 0);
	user_call(work_mixed, pebs_laps(event, PEBS_PERIOD, 1),
		  (uintptr_t)this_pmu()->mixed_buffer);
	counters_stop();

	unsigned records = pebs_written() / pebs_record_size(&setup);

	pebs_turn_off();
	counters_reset();
	return records;
}

/* Returns an event that may be precise on every counter with PEBS (Linux, events/intel/ds.c). */
static enum event event_for_any(const struct pebs *pebs, unsigned counter)
{
	if (is_fixed(counter))
		return own_event(counter);
	if (pebs->format >= FORMAT_ADAPTIVE)
		return EVENT_BRANCHES;
	return runs_on(UARCH(NEHALEM) | UARCH_WITH_PREC_DIST) ? EVENT_CONDITIONALS
							      : pebs->event.event;
}

uint64_t pebs_counters(void)
{
	const struct pebs *pebs = this_cpu(cpu_pebs);
	uint64_t general = counters_for(event_for_any(pebs, 0)) & GENERAL_COUNTERS;

	if (pebs->format >= FORMAT_ADAPTIVE)
		return general | (pebs->has_groups ? counters_moved_by_work() & FIXED_COUNTERS : 0);
	return general &
	       (runs_on(UARCH(NEHALEM) | UARCH_WITH_PREC_DIST) ? FIRST_FOUR_COUNTERS : BIT(0));
}

static struct pebs_shot shoot(struct pebs *pebs, uint64_t counters, unsigned threshold,
			      workload_function work, uint64_t laps)
{
	const struct pebs_setup setup = {.capacity = ROOMY_CAPACITY, .threshold = threshold};
	size_t words = pebs_record_size(&setup) / WORD;
	size_t naming = pebs->format < FORMAT_ADAPTIVE ? OLD_COUNTERS : BASIC_COUNTERS;

	turn_on(pebs, &setup, counters);
	counters_run(counters, RING3, work, laps, (uintptr_t)this_pmu()->mixed_buffer);

	struct pebs_shot shot = {
		.records = MIN(pebs_written(), sizeof(pebs->buffer)) / WORD / words,
		.flagged = status_read() & GLOBAL_STATUS_DS_BUFFER,
	};

	pebs_turn_off();
	counters_reset();
	for (size_t i = 0; i < shot.records; i++)
		shot.named |= pebs->format < FORMAT_COUNTERS ? counters
							     : pebs->buffer[i * words + naming];
	shot.named &= this_pmu()->usable;
	return shot;
}

/* The threshold is never reached, since at a PMI a KVM guest's host would arm the counters anew. */
struct pebs_shot pebs_shoot(uint64_t counters, uint64_t distance, uint64_t laps)
{
	struct pebs *pebs = this_cpu(cpu_pebs);

	for_each_bit(counter, counters) {
		arm(pebs, counter, this_pmu()->caps.events[event_for_any(pebs, counter)].code,
		    distance, 0);
		distance += STAGGER;
	}
	return shoot(pebs, counters, ROOMY_CAPACITY + 1, work_mixed, laps);
}

/* Golden Cove cannot record instructions on general counter 0. */
struct pebs_shot pebs_shoot_in_cpuid_row(uint64_t distance)
{
	struct pebs *pebs = this_cpu(cpu_pebs);
	struct pebs_event event = pebs->event;

	if (event.event != EVENT_INSTRUCTIONS) {
		event.counter = pebs_counters() & BIT(1) ? 1 : event.counter;
		event.code = this_pmu()->caps.events[EVENT_INSTRUCTIONS].code;
	}
	arm(pebs, event.counter, event.code, distance, 0);
	return shoot(pebs, BIT(event.counter), 1, work_cpuid_row, 0);
}

static struct precise_sample decode(const struct pebs *pebs, const uint64_t *record)
{
	bool is_old = pebs->format < FORMAT_ADAPTIVE;
	unsigned old_address = pebs->format < FORMAT_EVENTING_IP ? OLD_RIP : OLD_EVENTING_IP;
	struct precise_sample sample = {
		.has_address = true,
		.address = record[is_old ? old_address : BASIC_EVENTING_IP],
		.has_arguments = pebs->has_registers,
	};

	if (sample.has_arguments) {
		sample.laps_left = record[is_old ? OLD_RDI : GPRS_RDI];
		sample.buffer = record[is_old ? OLD_RSI : GPRS_RSI];
	}
	return sample;
}

static struct precise_run sample_records(const struct precise_sampling *sampling)
{
	const struct pebs *pebs = this_cpu(cpu_pebs);
	struct pebs_setup setup = pebs_usual_setup();
	size_t size = pebs_record_size(&setup);

	setup.period = sampling->period;
	pebs_run(&setup, sampling->periods);

	struct precise_run run = {.samples = MIN(pebs_written(), sizeof(pebs->buffer)) / size,
				  .wanted = sampling->periods};

	for (size_t i = 0; sampling->take && i < run.samples; i++) {
		struct precise_sample sample = decode(pebs, pebs->buffer + i * size / WORD);

		sampling->take(&sample, sampling->context);
	}
	return run;
}

static void probe_pebs(struct unit *unit)
{
	struct pebs *pebs = this_cpu(cpu_pebs);

	if (!pebs_is_listed(unit))
		return;

	uint64_t offered = pmu_read(IA32_PERF_CAPABILITIES);

	pebs->format = bits(offered, 11, 8);
	pebs->has_groups =
		pebs->format >= FORMAT_ADAPTIVE && offered & PERF_CAPABILITIES_PEBS_BASELINE;
	pebs->has_registers = pebs->format < FORMAT_ADAPTIVE ? offered & PERF_CAPABILITIES_PEBS_REGS
							     : pebs->has_groups;
	pebs->event = pebs_event(pebs->has_groups);
	if (this_boot()->misc_enable & MISC_ENABLE_NO_PEBS) {
		unit_conclude_hidden(unit, "IA32_MISC_ENABLE hides PEBS");
	} else if (!pebs->format && (is_guest() || !runs_on(UARCH(CORE2) | UARCH(BONNELL)))) {
		/* QEMU passes CPUID's bits on, but clears the format of a CPU that can migrate. */
		unit_conclude_hidden(unit, "no format of PEBS is listed");
	} else if (pebs->format > LAST_KNOWN_FORMAT) {
		unit_conclude(unit, UNIT_UNSUPPORTED, "its format, %u, is not known", pebs->format);
	} else if (pebs->event.counter == NO_COUNTER) {
		unit_conclude(unit, UNIT_UNSUPPORTED, "the counter that it takes is not usable");
	} else {
		format(unit->layout, sizeof(unit->layout), "format=%u adaptive=%d", pebs->format,
		       pebs->has_groups);
		pebs_try(unit);
	}
}
UNIT_DRIVER(pebs, .probe = probe_pebs, .quiesce = pebs_turn_off, .sample = sample_records);
