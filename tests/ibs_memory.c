/* What IBS says of memory, which perf mem and perf c2c go by. */
#include "harness/ibs_audit.h"

/* Few samples hit a load, since the workload's flush and fence are many ops each. */
#define MOST_SAMPLES_FOR_A_LOAD 100
#define PAGE_OFFSET		MASK(12)

struct loads {
	unsigned samples, missed;
	unsigned timed; /* This many misses came with a latency. */
	unsigned with_width, wrong_width;
	unsigned with_physical, wrong_physical;
	unsigned with_source, from_dram;
	uint64_t cycles;
};

struct two_loads {
	unsigned wanted; /* This many samples are wanted of each load. */
	struct loads flushed, cached;
};

/* Our kernel maps memory one to one. Under another kernel only the offset in the page is known. */
static bool is_mapped_to(uint64_t linear, uint64_t physical)
{
	return !((linear ^ physical) & (traits()->shares_cpu ? PAGE_OFFSET : UINT64_MAX));
}

static void add_load(struct loads *loads, const struct precise_sample *sample, unsigned width)
{
	loads->samples++;
	loads->with_width += sample->width != 0;
	loads->wrong_width += sample->width && sample->width != width;
	if (sample->has_physical && sample->has_data_address) {
		loads->with_physical++;
		loads->wrong_physical += !is_mapped_to(sample->data_address, sample->physical);
	}
	if (!sample->missed)
		return;
	loads->missed++;
	loads->timed += sample->miss_cycles != 0;
	loads->cycles += sample->miss_cycles;
	loads->with_source += sample->has_source;
	loads->from_dram += sample->from_dram;
}

static bool note_load(const struct precise_sample *sample, void *context)
{
	struct two_loads *loads = context;

	if (!sample->has_address || !sample->load)
		return false;
	if (sample->address == (uintptr_t)flushed_load)
		add_load(&loads->flushed, sample, sizeof(uint64_t));
	if (sample->address == (uintptr_t)cached_load)
		add_load(&loads->cached, sample, sizeof(uint32_t));
	return MIN(loads->flushed.samples, loads->cached.samples) >= loads->wanted;
}

static struct two_loads sample_two_loads(void)
{
	struct two_loads loads = {.wanted = by_effort(4, 16, 100)};

	unit_sample(UNIT_IBS_OP,
		    &(struct precise_sampling){.period = IBS_PERIOD,
					       .by_ops = ibs_counts_ops(),
					       .varied = true,
					       .work = work_two_loads,
					       .wanted = loads.wanted * MOST_SAMPLES_FOR_A_LOAD,
					       .take = note_load,
					       .context = &loads});
	return loads;
}

static unsigned half_of(const struct loads *loads)
{
	return (loads->samples + 1) / 2;
}

static void expect_loads(struct check *check, const char *name, const struct loads *loads)
{
	subject(check, "load=%s", name);
	record(check, "~samples=%u ~missed=%u ~with_width=%u ~with_physical=%u", loads->samples,
	       loads->missed, loads->with_width, loads->with_physical);
	expect_eq(check, "samples with a wrong width", loads->wrong_width, 0);
	expect_eq(check, "samples with a wrong physical address", loads->wrong_physical, 0);
}

/*
 * One load follows a flush of its line, and the other reads the stack. No manual says when a
 * prefetcher fills a line or a sibling thread evicts one, so only half of each must do as it
 * should. Nor is memory always DRAM, so the source is only recorded. Old families give no width.
 */
static void ibs_memory_data(struct check *check)
{
	struct two_loads loads;

	do
		loads = sample_two_loads();
	while (retry(check,
		     loads.flushed.timed < half_of(&loads.flushed) ||
			     loads.cached.missed > half_of(&loads.cached),
		     ATTEMPTS));

	const struct loads *flushed = &loads.flushed, *cached = &loads.cached;

	expect_loads(check, "cached", cached);
	expect_at_most(check, "misses", cached->missed, half_of(cached));
	expect_loads(check, "flushed", flushed);
	expect_at_least(check, "misses with a latency", flushed->timed, half_of(flushed));
	subject(check, "load=missed");
	record(check, "~mean_cycles=%lu ~with_source=%u ~from_dram=%u",
	       flushed->cycles / MAX(flushed->missed, 1U), flushed->with_source,
	       flushed->from_dram);
	if (!flushed->samples || !cached->samples)
		inconclusive(check, "the %s load was never sampled",
			     flushed->samples ? "cached" : "flushed");
	else if (!flushed->with_physical)
		inconclusive(check, "no load came with its physical address");
}
REQUIREMENT(ibs_memory_data, ibs, NEEDS_UNIT(IBS_OP),
	    "A sampled load has its width and physical address, and misses if it was flushed",
	    "APM, IbsOpData3 and IbsDcPhysAd; AMD's PPRs, IbsOpMemWidth");

struct filtered_ops {
	unsigned misses, without_memory;
};

static bool note_filtered_op(const struct precise_sample *sample, void *context)
{
	struct filtered_ops *ops = context;

	if (!sample->has_address)
		return false;
	ops->misses += sample->address == (uintptr_t)flushed_load;
	ops->without_memory += sample->address >= (uintptr_t)after_two_loads &&
			       sample->address < (uintptr_t)two_loads_end;
	return false;
}

static void expect_ops_filtered(struct check *check)
{
	struct filtered_ops ops;

	do {
		ops = (struct filtered_ops){0};
		unit_sample(UNIT_IBS_OP, &(struct precise_sampling){.period = IBS_PERIOD,
								    .by_ops = ibs_counts_ops(),
								    .varied = true,
								    .only_l3_misses = true,
								    .work = work_two_loads,
								    .wanted = by_effort(8, 24, 200),
								    .take = note_filtered_op,
								    .context = &ops});
	} while (retry(check, !ops.misses, ATTEMPTS));
	subject(check, "unit=op");
	record(check, "~misses=%u without_memory=%u", ops.misses, ops.without_memory);
	expect_at_least(check, "samples of the load that misses", ops.misses, 1);
	expect_eq(check, "samples of ops that use no memory", ops.without_memory, 0);
}

/* An iteration takes at least one fetch, so the work lasts at least this many periods. */
#define FETCH_PERIODS 4

static unsigned fetches_sampled(bool only_l3_misses)
{
	const struct precise_sampling sampling = {.period = IBS_PERIOD,
						  .only_l3_misses = only_l3_misses,
						  .iterations =
							  (uint64_t)FETCH_PERIODS * IBS_PERIOD,
						  .wanted = UINT32_MAX};

	return unit_sample(UNIT_IBS_FETCH, &sampling).samples;
}

/* The loop stays in the caches. The code around it may not. */
static void expect_fetches_filtered(struct check *check)
{
	unsigned unfiltered = fetches_sampled(false);
	unsigned filtered;

	do
		filtered = fetches_sampled(true);
	while (retry(check, filtered > unfiltered / 4, ATTEMPTS));
	subject(check, "unit=fetch");
	record(check, "~unfiltered=%u ~filtered=%u", unfiltered, filtered);
	if (unfiltered)
		expect_at_most(check, "samples of a loop that hits", filtered, unfiltered / 4);
	else
		inconclusive(check, "no fetch was sampled without the filter");
}

/* From Zen 4 on, a unit can drop what did not miss the L3 cache, and count on with no NMI. */
static void ibs_l3_miss_only(struct check *check)
{
	if (!(this_pmu()->caps.ibs & IBS_CAP_ZEN4)) {
		skip(check, "CPUID does not list the filter");
		return;
	}
	expect_ops_filtered(check);
	if (unit_works(UNIT_IBS_FETCH))
		expect_fetches_filtered(check);
}
REQUIREMENT(ibs_l3_miss_only, ibs, NEEDS_UNIT(IBS_OP),
	    "With L3MissOnly, misses are sampled and ops and fetches that hit are not",
	    "APM, IbsOpCtl and IbsFetchCtl");

struct fetches {
	unsigned samples, missed;
	unsigned with_physical, physical_fits;
	unsigned page_kib; /* This is the largest page size in any sample. */
};

static bool note_fetch(const struct precise_sample *sample, void *context)
{
	struct fetches *fetches = context;

	fetches->samples++;
	fetches->missed += sample->has_miss && sample->missed;
	fetches->with_physical += sample->has_physical;
	fetches->physical_fits +=
		sample->has_physical && is_mapped_to(sample->address, sample->physical);
	fetches->page_kib = MAX(fetches->page_kib, sample->page_kib);
	return false;
}

/* A TLB may split or join pages, and no manual says how a fetch's two addresses are aligned. */
static void ibs_fetch_data(struct check *check)
{
	struct fetches fetches = {0};

	unit_sample(UNIT_IBS_FETCH, &(struct precise_sampling){.period = IBS_PERIOD,
							       .wanted = by_effort(4, 32, 500),
							       .take = note_fetch,
							       .context = &fetches});
	record(check, "~samples=%u ~missed=%u ~with_physical=%u ~physical_fits=%u ~page_kib=%u",
	       fetches.samples, fetches.missed, fetches.with_physical, fetches.physical_fits,
	       fetches.page_kib);
	if (!fetches.samples)
		inconclusive(check, "no sample came");
}
OBSERVATION(ibs_fetch_data, ibs, NEEDS_UNIT(IBS_FETCH),
	    "What fetch samples say of cache misses, physical addresses and the size of pages");
