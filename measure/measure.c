/*
 * Counts the user's events over the user's snippet. Each event has the counters to itself, so their
 * number is no limit. The loop's own cost is measured with nothing in the loop, and subtracted.
 */
#include "measure/measure.h"

#include "arch/x86/cpu.h"
#include "arch/x86/time.h"
#include "harness/platform.h"
#include "lib/crc32.h"
#include "pmu/bare/counters.h"

/*
 * A run is long enough to dwarf the jitter of starting and stopping, and short enough to be
 * undisturbed.
 */
#define RUN_TICKS  10000
#define MAX_PASSES 100
/* The runner gives up on a check after 60 s, and a hybrid CPU has two turns. */
#define MOST_SECONDS 25

/* These are masks of the request's events, gathered over the core types so far. */
static uint64_t placed_events, unplaced_events, misplaced_events;

static bool is_first_of_its_type(unsigned index)
{
	for (unsigned cpu = 0; cpu < index; cpu++)
		if (pmu_of(cpu)->cpu.core_type == pmu_of(index)->cpu.core_type)
			return false;
	return true;
}

/* Returns the ticks of the quicker of two runs, since the first may be cold. */
static uint64_t warm_ticks(struct snippet_run *run, uint64_t passes)
{
	uint64_t timeout_us = measure_request()->limit_ms * 1000;
	uint64_t first = snippet_time(run, passes, timeout_us);
	uint64_t second = snippet_time(run, passes, timeout_us);

	return MIN(first, second);
}

/* The number of passes is a power of ten, so that the count for one pass is an exact decimal. */
static void choose_passes(struct snippet_run *run)
{
	run->loop = snippet_install(measure_request()->code, 0);

	uint64_t fixed_cost = warm_ticks(run, 0);

	for (run->passes = 1;; run->passes *= 10) {
		uint64_t ticks = warm_ticks(run, run->passes);

		ticks -= MIN(ticks, fixed_cost);
		run->ticks_per_pass = ticks / run->passes + 1;
		if (run->passes == MAX_PASSES || ticks * 10 > RUN_TICKS)
			return;
	}
}

/* Fills `counts` in rising order, after one run that warms the caches and predictors. */
static void count_repeats(struct snippet_run *run, struct bytes code, int64_t *counts)
{
	run->loop = snippet_install(code, 0);
	snippet_count(run, run->passes);
	for (unsigned done = 0; done < measure_request()->repeats; done++) {
		int64_t count = (int64_t)snippet_count(run, run->passes);
		unsigned place = done;

		for (; place && counts[place - 1] > count; place--)
			counts[place] = counts[place - 1];
		counts[place] = count;
	}
}

static struct placed_event place(const struct wanted_event *wanted)
{
	struct event_machine machine = {&this_pmu()->cpu, &this_pmu()->caps};
	uint64_t working = this_pmu()->usable & ~this_pmu()->withdrawn;
	struct placed_event event = *wanted->generic ? place_generic_event(machine, wanted->generic)
						     : place_raw_event(machine, wanted->code);

	/* Whoever names a general counter may try an event on one that is said not to count it. */
	if (wanted->counters && event.counters & GENERAL_COUNTERS && !event.partner)
		event.counters |= GENERAL_COUNTERS;
	event.counters &= working & (event.partner ? working >> 1 : UINT64_MAX);
	return event;
}

static void measure_event(struct snippet_run *run, unsigned index)
{
	static int64_t counts[MAX_REPEATS];
	const struct measure_request *request = measure_request();
	const struct wanted_event *wanted = &request->events[index];
	struct placed_event event = place(wanted);
	char label[sizeof(wanted->label) + 8];

	quoted(label, sizeof(label), wanted->label);
	subject(run->check, "index=%u", index);
	run->event = wanted->label;
	run->counter = first_counter(event.counters & (wanted->counters ?: UINT64_MAX));
	if (run->counter == NO_COUNTER) {
		record(run->check, "event=%s state=%s", label,
		       event.counters ? "misplaced" : "absent");
		unplaced_events |= BIT(index);
		misplaced_events |= event.counters ? BIT(index) : 0;
		return;
	}
	placed_events |= BIT(index);
	if (needs_second_register(&this_pmu()->cpu, event.code)) {
		record(run->check, "event=%s state=refused", label);
		measure_refuse(run->check, "%s needs a second register, which measure cannot set",
			       wanted->label);
		return;
	}
	run->counters = BIT(run->counter) | (event.partner ? BIT(run->counter + 1) : 0);
	if (event.partner)
		counter_select_raw(run->counter + 1, event.partner);
	counter_select_raw(run->counter, event.code | wanted->rings);

	count_repeats(run, (struct bytes){0}, counts);
	int64_t harness = counts[0];

	count_repeats(run, request->code, counts);
	if (this_pmu()->fault.msr) {
		record(run->check, "event=%s state=refused", label);
		measure_refuse(run->check, "this CPU raises #GP for %s", wanted->label);
	} else if (!run->failed) {
		record(run->check,
		       "event=%s state=counted select=%#lx counter=%s ~passes=%lu ~least=%ld "
		       "~median=%ld ~most=%ld",
		       label,
		       is_fixed(run->counter) ? fixed_counter_code(run->counter) : event.code,
		       counter_name(run->counter), run->passes, counts[0] - harness,
		       counts[request->repeats / 2] - harness,
		       counts[request->repeats - 1] - harness);
		/* A handler that is counted, or an event that is not exact, rules out a witness. */
		if (request->period)
			measure_samples(run, event.code | wanted->rings,
					event.exact && wanted->rings == RING3 ? event.counters : 0);
	}
	counters_reset();
	pmu_forget_fault();
}

static void take_turn(struct check *check)
{
	const struct measure_request *request = measure_request();
	struct snippet_run run = {.check = check};

	choose_passes(&run);

	uint64_t runs = request->event_count * (request->repeats + 1);
	uint64_t seconds = tsc_to_us(run.ticks_per_pass * run.passes) * runs / 1000000;

	if (!run.failed && seconds > MOST_SECONDS) {
		measure_refuse(check,
			       "this would take %lu s, over %d: ask for fewer events or repeats",
			       seconds, MOST_SECONDS);
		return;
	}
	for (unsigned i = 0; i < request->event_count && !run.failed; i++)
		measure_event(&run, i);
}

static unsigned core_types(void)
{
	unsigned types = 0;

	for (unsigned cpu = 0; cpu < platform_cpu_count(); cpu++)
		types += is_first_of_its_type(cpu);
	return types;
}

/* On a hybrid CPU, one core type that counts an event is enough. */
static void refuse_unplaced_events(struct check *check)
{
	for (unsigned i = 0; i < measure_request()->event_count; i++)
		if (unplaced_events & ~placed_events & BIT(i))
			measure_refuse(check, "no %scounter of this CPU counts %s",
				       misplaced_events & BIT(i) ? "such " : "",
				       measure_request()->events[i].label);
}

static void describe_request(struct check *check)
{
	const struct measure_request *request = measure_request();
	char source[160];
	char table[40];

	record(check, "source=%s bytes=%zu crc32=0x%08x ring=%d repeats=%lu table=%s",
	       quoted(source, sizeof(source), request->source), request->code.size,
	       crc32(0, request->code.data, request->code.size), request->ring == RING3 ? 3 : 0,
	       request->repeats, quoted(table, sizeof(table), request->table));
}

/* One CPU of each core type measures, one at a time, while the others rest. */
static void measure(struct check *check)
{
	static bool mapped;
	static bool busy;
	static unsigned turns;
	const struct measure_request *request = measure_request();

	if (cpu_index() == 0) {
		describe_request(check);
		mapped = snippet_map(request->data, request->scratch_bytes) &&
			 (!request->period || measure_samples_prepare());
		if (!mapped)
			measure_refuse(check, "no memory for %lu bytes of scratch",
				       request->scratch_bytes);
	}
	if (!meet_other_cpus(check) ||
	    !needs_met(check, request->period ? NEEDS_PMI : NEEDS_COUNTERS))
		return;
	if (!mapped || !is_first_of_its_type(cpu_index())) {
		stand_by(check);
		return;
	}
	while (__atomic_test_and_set(&busy, __ATOMIC_ACQUIRE))
		cpu_pause();
	take_turn(check);
	if (++turns == core_types())
		refuse_unplaced_events(check);
	__atomic_clear(&busy, __ATOMIC_RELEASE);
}

static struct declaration measure_declaration = {
	.name = "measure",
	.run = measure,
	.kind = KIND_observation,
	.group = GROUP_counting,
	.file = __FILE__,
};

const struct declaration *measure_if_asked(void)
{
	const struct measure_request *request = measure_request_load();

	if (*request->problem)
		bail_out("%s", request->problem);
	/* No count can be wrong, but with a period each overflow must interrupt once. */
	if (request->period)
		measure_declaration.kind = KIND_requirement;
	return request->event_count ? &measure_declaration : NULL;
}
