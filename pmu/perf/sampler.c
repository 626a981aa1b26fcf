/* sample() through perf: Linux's own handler takes the PMIs, and leaves a record of each. */
#include "pmu/perf/books.h"
#include "pmu/perf/group.h"
#include "pmu/perf/pmu.h"
#include "pmu/perf/ring.h"

/* The fields of a sample. */
enum {
	SAMPLE_RIP,
	SAMPLE_COUNT,
	SAMPLE_FIELDS
};

#define SAMPLE_SIZE (sizeof(struct perf_event_header) + SAMPLE_FIELDS * sizeof(uint64_t))
/* This is more samples than the ring buffer holds. */
#define MAX_SAMPLES  (2 * MAX_PERIODS)
#define WAITING_STEP 1000

static _Thread_local struct pmi_sample samples[MAX_SAMPLES];

static bool open_sampler(const struct sampling *sampling, unsigned witness)
{
	uint64_t counters = BIT(sampling->counter) | (witness == NO_COUNTER ? 0 : BIT(witness));
	struct perf_event_attr wanted = {
		.sample_period = sampling->period,
		.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_READ,
		.context_switch = this_perf()->records_switches,
	};

	for_each_bit(counter, counters)
		counter_select(counter, sampling->event, sampling->counted_rings);
	return counters_open(counters, sampling->counter, &wanted) && group_map_ring();
}

/*
 * Books the records that are there now; the sampler may add more meanwhile. Returns whether the
 * ring was full.
 */
static bool read_records(struct books *books)
{
	/* A throttle's record is the longest that comes: 32 bytes. */
	bool full = ring_is_full(SAMPLE_SIZE + sizeof(uint64_t));
	uint64_t written = ring_written();

	for (struct ring_record record; ring_taken() < written && ring_next(&record);) {
		if (record.header.type == PERF_RECORD_SAMPLE)
			books_add_sample(books, record.fields[SAMPLE_COUNT],
					 record.fields[SAMPLE_RIP]);
		else if (record.header.type == PERF_RECORD_THROTTLE)
			books_add_throttle(books);
		else if (record.header.type == PERF_RECORD_SWITCH &&
			 record.header.misc & PERF_RECORD_MISC_SWITCH_OUT)
			books_add_switch(books);
	}
	return full;
}

/*
 * The last PMI may still be on its way. The work goes on only while that PMI is awaited, since the
 * loss of a further one would go unseen.
 */
static void outlast_the_skid(struct books *books)
{
	for (unsigned done = 0; done < 2 * ROOMY_PERIOD && books_await_sample(books);
	     done += WAITING_STEP) {
		work_exactly(WAITING_STEP, 0);
		read_records(books);
	}
}

static struct ledger run(const struct sampling *sampling, unsigned witness)
{
	struct group_counts at_end;
	struct group_counts after_stop;

	group_start();
	work_exactly(sampling->instructions, 0);
	group_read(&at_end);

	struct books books = {
		.period = sampling->period,
		.known_events = sampling->event == EVENT_INSTRUCTIONS ? sampling->instructions : 0,
		.sampler_count = at_end.counts[counter_member(sampling->counter)],
		.has_witness = witness != NO_COUNTER,
		.witness_count = witness == NO_COUNTER ? 0 : at_end.counts[counter_member(witness)],
		.samples = samples,
		.capacity = MAX_SAMPLES,
	};
	bool full = read_records(&books);

	/* After a full ring, the next sample is not the next period's. */
	if (!full)
		outlast_the_skid(&books);
	group_stop();
	if (!group_read(&after_stop))
		perf_disturbed("another user of the PMU took the counters");
	return books_close(&books, full);
}

struct sampled sample(struct sampling sampling)
{
	sampling = sampling_completed(sampling);

	unsigned witness = sampling_witness(&sampling);
	struct sampled sampled = {
		.instructions = sampling.instructions,
		.had_witness = witness != NO_COUNTER,
		.samples = samples,
	};

	if (!perf_disturbance() && open_sampler(&sampling, witness))
		sampled.ledger = run(&sampling, witness);
	counters_reset();
	return sampled;
}

uint64_t handler_instructions(enum delivery delivery)
{
	(void)delivery;
	return 0;
}
