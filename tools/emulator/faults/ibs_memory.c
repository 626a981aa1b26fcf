/* What IBS says of memory on healthy silicon, and how that breaks. */
#include "tools/emulator/model/pmu.h"

#define EARLY_FETCH_ODDS 8
#define SOURCE_CACHE	 2
#define PAGE_ERROR	 0x1000

/* A prefetcher can be in time for a load, even just after the flush. */
static void hit_now_and_then(struct fault_state *self, struct ibs_sample *sample)
{
	if (sample->op.misses && fault_random(self, 1, EARLY_FETCH_ODDS) == 1)
		sample->op.misses = false;
}

FAULT(ibs_prefetched) = {
	.needs = HAS_IBS,
	.typical = on_any_cpu,
	.on.ibs_sample = hit_now_and_then,
};

/*
 * Erratum 1293 spoils the source of a load that takes no miss buffer, and 1238 a fetch's miss bit.
 */
static void spoil_fields(struct fault_state *self, struct ibs_sample *sample)
{
	sample->claims_fetch_miss = true;
	if (!sample->op.misses || !fault_every(self, 2))
		return;
	sample->shares_miss = true;
	sample->source = SOURCE_CACHE;
}

FAULT(zen3_ibs_fields_wrong) = {
	.name = "zen3-ibs-fields-wrong",
	.summary = "Some loads name a wrong source, and fetches a miss (errata 1293 and 1238)",
	.needs = HAS_IBS,
	.typical = is_zen3,
	.on.ibs_sample = spoil_fields,
};

static void misdescribe(struct fault_state *self, struct ibs_sample *sample)
{
	(void)self;
	sample->op.physical_data += PAGE_ERROR;
	sample->op.width /= 2;
}

FAULT(ibs_wrong_memory_data) = {
	.name = "ibs-wrong-memory-data",
	.summary = "A sampled access has half its width, and a physical address a page too high",
	.needs = HAS_IBS,
	.on.ibs_sample = misdescribe,
};

static void swap_hit_and_miss(struct fault_state *self, struct ibs_sample *sample)
{
	(void)self;
	sample->op.misses = sample->op.loads && !sample->op.misses;
}

FAULT(ibs_misses_inverted) = {
	.name = "ibs-misses-inverted",
	.summary = "Sampled loads that miss the cache are said to hit it, and the other way round",
	.needs = HAS_IBS,
	.on.ibs_sample = swap_hit_and_miss,
};

static void drop_filter(struct fault_state *self, struct access *access)
{
	(void)self;
	if (access->write && access->reg == REG_IBS_CONTROL)
		access->value &=
			~(access->index == IBS_OP ? IBS_OP_L3_MISS_ONLY : IBS_FETCH_L3_MISS_ONLY);
}

FAULT(ibs_l3_filter_ignored) = {
	.name = "ibs-l3-filter-ignored",
	.summary = "Both IBS units sample everything when they are asked for L3 misses only",
	.needs = HAS_IBS,
	.on.before_access = drop_filter,
};
