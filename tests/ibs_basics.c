/* IBS takes samples in each of its modes, and samples and NMIs match one for one. */
#include "harness/ibs_audit.h"
#include "pmu/workloads.h"

#define FEW_SAMPLES 8

/*
 * APM: once enabled, each unit tags an op or a fetch, and interrupts when its sample is ready. The
 * interrupt goes through an extended LVT entry that firmware must name in IBSCTL. If it names none,
 * or one that is in use, samples are taken but no NMI comes, and Linux prints "[Firmware Bug]".
 */
static void ibs_works(struct check *check)
{
	const struct unit *units = this_pmu()->units;

	expect_unit_works_if_present(check, UNIT_IBS_OP);
	if (units[UNIT_IBS_FETCH].state > UNIT_UNSUPPORTED && !units[UNIT_IBS_OP].excuse)
		expect_unit_works(check, UNIT_IBS_FETCH);
}
REQUIREMENT(ibs_works, ibs, NEEDS_NOTHING, "Op and fetch sampling take samples and interrupt",
	    "APM, Instruction-Based Sampling; Linux, ibs_eilvt_valid()");

static struct precise_sampling many_samples(void)
{
	return (struct precise_sampling){.period = IBS_PERIOD,
					 .wanted = by_effort(112, 400, 20000)};
}

/* APM: a valid sample raises the interrupt, and IbsOpCntCtl chooses between cycles and ops. */
static void ibs_op_sampling(struct check *check)
{
	struct precise_sampling by_ops = many_samples();

	subject(check, "mode=cycles period=%d", IBS_PERIOD);
	expect_ibs_samples(check, UNIT_IBS_OP, many_samples());
	if (!ibs_counts_ops())
		return;
	subject(check, "mode=ops period=%d", IBS_PERIOD);
	by_ops.by_ops = true;
	by_ops.wanted = by_effort(FEW_SAMPLES, by_ops.wanted, by_ops.wanted);
	expect_ibs_samples(check, UNIT_IBS_OP, by_ops);
}
REQUIREMENT(ibs_op_sampling, ibs, NEEDS_UNIT(IBS_OP),
	    "Every op sample has its NMI and every NMI its sample, counting cycles or ops",
	    "APM, IBS Execution Sampling; Linux, perf_ibs_handle_irq()");

/* APM: a valid sample raises the interrupt. */
static void ibs_fetch_sampling(struct check *check)
{
	subject(check, "period=%d", IBS_PERIOD);
	expect_ibs_samples(check, UNIT_IBS_FETCH, many_samples());
}
REQUIREMENT(ibs_fetch_sampling, ibs, NEEDS_UNIT(IBS_FETCH),
	    "Every fetch sample has its NMI and every NMI its sample",
	    "APM, IBS Fetch Sampling; Linux, perf_ibs_handle_irq()");

static bool note_fetch_offset(const struct precise_sample *sample, void *offsets)
{
	*(uint64_t *)offsets |= BIT(sample->address % CACHE_LINE_SIZE);
	return false;
}

/* APM: IbsRandEn varies the low bits of the count. Where in the loop that leads is not promised. */
static void ibs_fetch_random(struct check *check)
{
	uint64_t offsets = 0;
	struct precise_sampling sampling = {
		.period = IBS_PERIOD,
		.randomised = true,
		.wanted = by_effort(2 * FEW_SAMPLES, 64, 2000),
		.take = note_fetch_offset,
		.context = &offsets,
	};

	expect_ibs_samples(check, UNIT_IBS_FETCH, sampling);
	record(check, "mode=spread ~distinct_addresses=%u", count_bits(offsets));
}
REQUIREMENT(ibs_fetch_random, ibs, NEEDS_UNIT(IBS_FETCH),
	    "Fetch sampling works with a randomised period", "APM, IBS Fetch Sampling");

static void sample_at_shortest(struct check *check, enum unit_kind unit, uint64_t period)
{
	subject(check, "unit=%s period=%lu", ibs_label(unit), period);
	expect_ibs_samples(check, unit,
			   (struct precise_sampling){.period = period,
						     .wanted = by_effort(FEW_SAMPLES, 64, 2000)});
}

/* AMD's manuals allow these periods. The handler then samples mostly itself, which is no fault. */
static void ibs_shortest_period(struct check *check)
{
	sample_at_shortest(check, UNIT_IBS_OP, IBS_OP_MIN_PERIOD);
	if (unit_works(UNIT_IBS_FETCH))
		sample_at_shortest(check, UNIT_IBS_FETCH, IBS_FETCH_MIN_PERIOD);
}
REQUIREMENT(ibs_shortest_period, ibs, NEEDS_UNIT(IBS_OP),
	    "IBS samples at the shortest legal periods",
	    "APM, IbsOpMaxCnt and IbsFetchMaxCnt; Linux, perf_ibs_init()");

/*
 * The period's low 20 bits alone would expire a dozen times in the short work, and the whole period
 * not once.
 */
#define EXTENDED_PERIOD	 (0x100000 + IBS_PERIOD)
#define SHORT_ITERATIONS 5000

/*
 * APM: with OpCntExt, IbsOpMaxCnt has seven more bits. An SMI can use up a period, so the check
 * retries.
 */
static void ibs_extended_period(struct check *check)
{
	struct precise_sampling whole = {
		.period = EXTENDED_PERIOD, .by_ops = ibs_counts_ops(), .wanted = 1};
	struct precise_sampling brief = whole;
	unsigned early;

	if (!(this_pmu()->caps.ibs & IBS_CAP_OP_COUNT_EXT)) {
		skip(check, "IBS has no extended op count");
		return;
	}
	brief.iterations = SHORT_ITERATIONS;
	do
		early = unit_sample(UNIT_IBS_OP, &brief).samples;
	while (retry(check, early, ATTEMPTS));
	subject(check, "period=%d", EXTENDED_PERIOD);
	expect_ibs_samples(check, UNIT_IBS_OP, whole);
	expect_eq(check, "samples long before the period ended", early, 0);
}
REQUIREMENT(ibs_extended_period, ibs, NEEDS_UNIT(IBS_OP), "Op periods beyond 20 bits are honoured",
	    "APM, IbsOpMaxCnt; Linux, perf_ibs_init()");
