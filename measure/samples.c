/* Samples the user's snippet, and records the ledger and where the PMIs landed. */
#include "arch/x86/memory.h"
#include "arch/x86/time.h"
#include "harness/audit.h"
#include "lib/string.h"
#include "measure/measure.h"
#include "pmu/bare/sampler.h"

/* Over-counting, and passes that differ in length, add a few samples. */
#define CAPACITY (MAX_SAMPLED_PERIODS + MAX_SAMPLED_PERIODS / 4)
/* This is far more than a PMI costs, even in a nested guest. */
#define PMI_ALLOWANCE_US 200
#define MOST_PLACES	 40

static struct pmi_sample *buffer;

bool measure_samples_prepare(void)
{
	buffer = boot_alloc_unzeroed(CAPACITY * sizeof(*buffer));
	return buffer != NULL;
}

static bool coprime(uint64_t a, uint64_t b)
{
	return b ? coprime(b, a % b) : a == 1;
}

/*
 * If the events of a pass and the period had a common factor, the PMIs would keep step with the
 * passes and miss parts of the snippet. Returns the events of run->passes passes, loop included.
 */
static uint64_t pad_out_of_step(struct snippet_run *run)
{
	for (unsigned padding = 0;; padding++) {
		run->loop = snippet_install(measure_request()->code, padding);
		snippet_count(run, run->passes);

		uint64_t fixed_cost = snippet_count(run, 0);
		uint64_t counted = snippet_count(run, run->passes);
		uint64_t events = counted - MIN(counted, fixed_cost);

		if (!events || events % run->passes || padding == SNIPPET_MAX_PADDING ||
		    coprime(events / run->passes, measure_request()->period))
			return events;
	}
}

/* Records the places with the most PMIs, and returns how many PMIs the rest of the code had. */
static uint64_t record_places(struct check *check, const struct sampled *sampled, uint64_t *outside)
{
	static uint32_t landed[SNIPPET_CODE_SIZE + 1];
	const struct measure_request *request = measure_request();
	uint64_t unlisted = 0;

	memset(landed, 0, sizeof(landed));
	for (uint64_t i = 0; i < sampled->ledger.delivered; i++) {
		uint64_t offset = sampled->samples[i].rip - SNIPPET_ADDRESS;
		bool in_data = offset - (SNIPPET_DATA - SNIPPET_CODE) < SNIPPET_DATA_SIZE;

		if (offset <= request->code.size)
			landed[offset]++;
		++*(offset <= request->code.size || in_data ? &unlisted : outside);
	}
	for (unsigned n = 0; n < MIN(MOST_PLACES, 2 * MOST_PLACES / request->event_count - 2);
	     n++) {
		char place[PLACE_SIZE];
		size_t top = 0;

		for (size_t offset = 0; offset <= request->code.size; offset++)
			top = landed[offset] > landed[top] ? offset : top;
		if (!landed[top])
			break;
		record(check, "%s ~pmis=%u", snippet_place(place, top), landed[top]);
		unlisted -= landed[top];
		landed[top] = 0;
	}
	return unlisted;
}

static void record_sampled(struct check *check, const struct sampled *sampled, uint64_t passes,
			   unsigned retries)
{
	const struct ledger *ledger = &sampled->ledger;
	uint64_t outside = 0;
	uint64_t unlisted = record_places(check, sampled, &outside);

	record(check,
	       "period=%lu ~passes=%lu ~expected=%lu ~delivered=%lu ~merged=%lu lost=%lu ~late=%lu "
	       "duplicate=%lu spurious=%lu ~max_skid=%lu witness=%d ~unlisted=%lu ~outside=%lu ~retries=%u",
	       measure_request()->period, passes, ledger->expected, ledger->delivered,
	       ledger->merged, ledger->lost, ledger->late, ledger->duplicate, ledger->spurious,
	       ledger->max_skid, sampled->had_witness, unlisted, outside, retries);
	expect_right_interrupts(check, ledger);
}

struct attempt {
	struct snippet_run *run;
	uint64_t select;
	unsigned witness;
	uint64_t passes, timeout_us;
	struct sampled latest;
};

/* The snippet's length is not known, so only its interrupts can be judged. */
static enum run_quality sample_snippet(void *context, bool with_witness, struct sampled *sampled)
{
	struct attempt *attempt = context;
	struct sampler sampler = {
		.counter = attempt->run->counter,
		.witness = with_witness ? attempt->witness : NO_COUNTER,
		.select = attempt->select,
		.witness_select = attempt->select,
		.period = measure_request()->period,
		.delivery = DELIVERY_NMI,
		.buffer = buffer,
		.capacity = CAPACITY,
	};

	counters_reset();
	sampler_start(&sampler);
	snippet_time(attempt->run, attempt->passes, attempt->timeout_us);
	*sampled = attempt->latest = sampler_finish(&sampler, 0);
	/* These cases end in an error, which no retry would mend. */
	if (attempt->run->failed || sampled->ledger.delivered == CAPACITY)
		return RUN_CLEAN;
	if (sampled->ledger.lost)
		return RUN_LOSSY;
	return sampled->ledger.duplicate || sampled->ledger.spurious ? RUN_BAD : RUN_CLEAN;
}

void measure_samples(struct snippet_run *run, uint64_t select, uint64_t witnesses)
{
	uint64_t period = measure_request()->period;
	uint64_t limit_us = measure_request()->limit_ms * 1000;
	uint64_t events = pad_out_of_step(run);

	if (run->failed)
		return;
	/* The run is to end half a period from a wrap, where no PMI is in doubt. */
	uint64_t wanted =
		(measure_request()->periods * period + period / 2) * run->passes / MAX(events, 1);
	uint64_t passes = MAX(MIN(wanted, tsc_from_us(limit_us) / run->ticks_per_pass), 1);
	uint64_t periods = events * passes / run->passes / period;

	if (count_bits(run->counters) > 1) {
		measure_refuse(run->check, "an event that takes two counters cannot be sampled");
	} else if (!periods) {
		measure_refuse(run->check, "no PMI is due: only %lu in %lu ms of %s",
			       events * passes / run->passes, measure_request()->limit_ms,
			       run->event);
	} else if (events / run->passes / period > MAX_SAMPLED_PERIODS) {
		measure_refuse(run->check,
			       "one pass has over %d periods: use a period of %lu or more",
			       MAX_SAMPLED_PERIODS, events / run->passes / MAX_SAMPLED_PERIODS + 1);
	} else {
		struct attempt attempt = {
			.run = run,
			.select = select,
			.witness = first_counter(witnesses & ~BIT(run->counter)),
			.passes = passes,
			.timeout_us = 2 * limit_us + periods * PMI_ALLOWANCE_US,
		};
		unsigned retries;

		/* The buffer holds the places of the latest run, so that is the one to report. */
		sample_with_retries(sample_snippet, &attempt, &retries);

		struct sampled sampled = attempt.latest;

		/* The handler has masked LVTPC, so the ledger would blame the machine. */
		if (sampled.ledger.delivered == CAPACITY)
			measure_refuse(run->check, "too many PMIs: use a longer period for %s",
				       run->event);
		else if (!run->failed)
			record_sampled(run->check, &sampled, passes, retries);
	}
}
