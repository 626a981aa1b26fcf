/* How long a PMI takes to arrive. */
#include "harness/check.h"
#include "pmu/driver.h"

/*
 * rr allows a skid of 125 conditional branches on Intel and 250 on family 15h, but 10,000 on Zen.
 */
#define LONG_SKID 1000
/* The overshoot is measured in full even where it spans periods, so the periods can be short. */
#define SKID_PERIOD    20011
#define LATENCY_PERIOD 20011
#define BATCH	       96

static bool add_overshoots(struct histogram *histogram, struct sampling sampling)
{
	struct sampled run = sample(sampling);

	for (uint64_t i = 0; i < run.ledger.delivered; i++)
		histogram_add(histogram, run.samples[i].overshoot);
	return run.ledger.delivered > 1;
}

static bool measure_overshoots(struct check *check, struct histogram *histogram,
			       struct sampling sampling, const char *unit)
{
	unsigned wanted = BATCH * by_effort(1, 4, 100);

	/* Without the witness, Zen 1 loses no PMI. */
	sampling.no_witness = true;
	/* In cycles, this work lasts many periods at an IPC of 10, and not too many at 1/8. */
	sampling.instructions = (BATCH + 1) * sampling.period + sampling.period / 2;
	while (histogram->total < wanted) {
		if (!add_overshoots(histogram, sampling)) {
			inconclusive(check, "PMIs do not keep coming");
			return false;
		}
	}
	record_histogram(check, unit, histogram);
	return true;
}

/*
 * A PMI is raised as the counter wraps, but the core goes on retiring until it takes it. Only ring
 * 3 counts, so the counter's value in the handler is what ran past the overflow. On Zen that has no
 * bound: a few samples land thousands of instructions from their cause, in the histogram's tail.
 */
static void pmi_skid(struct check *check)
{
	struct histogram skid = {0};

	if (measure_overshoots(check, &skid, sampling_of_instructions(SKID_PERIOD, 0),
			       "instructions") &&
	    is_amd() && skid.largest > LONG_SKID)
		finding(check, "zen-unbounded-skid", "~max_skid=%lu ~samples=%u", skid.largest,
			skid.total);
}
OBSERVATION(pmi_skid, interrupts, NEEDS_SAMPLING,
	    "Instructions that retire between an overflow and its PMI");

/* All rings count, so this includes the delivery and the handler's first few instructions. */
static void pmi_latency(struct check *check)
{
	struct histogram latency = {0};
	struct sampling sampling = {
		.counter = first_counter(counters_for(EVENT_CYCLES)),
		.event = EVENT_CYCLES,
		.period = LATENCY_PERIOD,
		.counted_rings = BOTH_RINGS,
	};

	/* Linux reads the counter deep in its handler, so the figure gets a label of its own. */
	if (traits()->is_a_process)
		subject(check, "handler=linux");
	measure_overshoots(check, &latency, sampling, "cycles");
}
OBSERVATION(pmi_latency, interrupts, NEEDS_PMI | NEEDS_CYCLES | NEEDS_RING0_COUNTS,
	    "Cycles between an overflow and its handler");
