/* IBS takes samples in each of its modes, and samples and NMIs match one for one. */
#include "harness/ibs_audit.h"
#include "harness/unit_check.h"

#define FEW_SAMPLES 8

/* Linux blames firmware for a bad LVT offset, but on family 10h choosing one is the OS's job. */
static void ibs_works(struct check *check)
{
	const struct ibs_lvt *lvt = &this_ibs()->lvt;
	const struct unit *units = this_pmu()->units;

	if (units[UNIT_IBS_OP].state == UNIT_NO_INTERRUPT && lvt->problem) {
		finding(check, "ibs-lvt-offset-bad", "ibs_ctl=0x%lx", lvt->ibs_ctl);
		if (this_pmu()->cpu.family == 0x10) {
			skip(check, "no LVT entry could be assigned to IBS");
			return;
		}
	}
	expect_unit_works_if_present(check, UNIT_IBS_OP);
	if (units[UNIT_IBS_FETCH].state != UNIT_ABSENT)
		expect_unit_works(check, UNIT_IBS_FETCH);
}
REQUIREMENT(ibs_works, ibs, NEEDS_NOTHING, "Op and fetch sampling take samples and interrupt",
	    "APM, Instruction-Based Sampling; Linux, ibs_eilvt_valid()");

static struct ibs_stream many_samples(uint64_t flags)
{
	return (struct ibs_stream){
		.period = IBS_PERIOD, .flags = flags, .wanted = by_effort(112, 400, 20000)};
}

/* APM: a valid sample raises the interrupt, and IbsOpCntCtl chooses between cycles and ops. */
static void ibs_op_sampling(struct check *check)
{
	struct ibs_stream by_ops = many_samples(IBS_OP_CNT_CTL);

	subject(check, "mode=cycles period=%d", IBS_PERIOD);
	sample_and_expect(check, IBS_OP, many_samples(0), NULL);
	if (!(this_ibs()->capabilities & IBS_CAP_OP_COUNT))
		return;
	subject(check, "mode=ops period=%d", IBS_PERIOD);
	by_ops.wanted = by_effort(FEW_SAMPLES, by_ops.wanted, by_ops.wanted);
	sample_and_expect(check, IBS_OP, by_ops, NULL);
}
REQUIREMENT(ibs_op_sampling, ibs, NEEDS_IBS_OP,
	    "Every op sample has its NMI and every NMI its sample, counting cycles or ops",
	    "APM, IBS Execution Sampling; Linux, perf_ibs_handle_irq()");

/* APM: a valid sample raises the interrupt. */
static void ibs_fetch_sampling(struct check *check)
{
	subject(check, "period=%d", IBS_PERIOD);
	sample_and_expect(check, IBS_FETCH, many_samples(0), NULL);
}
REQUIREMENT(ibs_fetch_sampling, ibs, NEEDS_IBS_FETCH,
	    "Every fetch sample has its NMI and every NMI its sample",
	    "APM, IBS Fetch Sampling; Linux, perf_ibs_handle_irq()");

static void note_fetch_offset(struct ibs_session *session)
{
	*(uint64_t *)session->context |= BIT(pmu_read(IBS_FETCH_LINAD) % CACHE_LINE_SIZE);
}

/* APM: IbsRandEn varies the low bits of the count. Where in the loop that leads is not promised. */
static void ibs_fetch_random(struct check *check)
{
	uint64_t offsets = 0;
	struct ibs_stream stream = {
		.period = IBS_PERIOD,
		.flags = IBS_FETCH_RAND_EN,
		.wanted = by_effort(2 * FEW_SAMPLES, 64, 2000),
		.on_sample = note_fetch_offset,
	};

	sample_and_expect(check, IBS_FETCH, stream, &offsets);
	record(check, "mode=spread ~distinct_addresses=%u", count_bits(offsets));
}
REQUIREMENT(ibs_fetch_random, ibs, NEEDS_IBS_FETCH, "Fetch sampling works with a randomised period",
	    "APM, IBS Fetch Sampling");

static void sample_at_shortest(struct check *check, enum ibs_unit unit, uint64_t period)
{
	subject(check, "unit=%s period=%lu", ibs_unit_name(unit), period);
	sample_and_expect(
		check, unit,
		(struct ibs_stream){.period = period, .wanted = by_effort(FEW_SAMPLES, 64, 2000)},
		NULL);
}

/* AMD's manuals allow these periods. The handler then samples mostly itself, which is no fault. */
static void ibs_shortest_period(struct check *check)
{
	sample_at_shortest(check, IBS_OP, IBS_OP_MIN_PERIOD);
	if (this_pmu()->units[UNIT_IBS_FETCH].state == UNIT_WORKING)
		sample_at_shortest(check, IBS_FETCH, IBS_FETCH_MIN_PERIOD);
}
REQUIREMENT(ibs_shortest_period, ibs, NEEDS_IBS_OP, "IBS samples at the shortest legal periods",
	    "APM, IbsOpMaxCnt and IbsFetchMaxCnt; Linux, perf_ibs_init()");

/* Its low 20 bits alone would end a dozen times in the short work, the whole not once. */
#define EXTENDED_PERIOD	 (0x100000 + IBS_PERIOD)
#define SHORT_ITERATIONS 5000

static unsigned samples_in_short_work(struct ibs_session *session)
{
	*session = (struct ibs_session){0};
	session->streams[IBS_OP] = (struct ibs_stream){
		.period = EXTENDED_PERIOD, .flags = ibs_op_counting(), .wanted = 1};
	ibs_open(session);
	ibs_start(session, IBS_OP);
	ibs_work(SHORT_ITERATIONS);

	unsigned early = session->streams[IBS_OP].samples;

	ibs_collect(session, IBS_OP);
	ibs_close(session);
	return early;
}

/* APM: with OpCntExt, IbsOpMaxCnt has seven more bits. An SMI can use a period up, hence retries.
 */
static void ibs_extended_period(struct check *check)
{
	struct ibs_session session;
	unsigned early = 1;

	if (!(this_ibs()->capabilities & IBS_CAP_OP_COUNT_EXT)) {
		skip(check, "IBS has no extended op count");
		return;
	}
	for (unsigned attempt = 0; attempt < ATTEMPTS && early; attempt++)
		early = samples_in_short_work(&session);
	subject(check, "period=%d", EXTENDED_PERIOD);
	expect_ibs_samples(check, &session, IBS_OP);
	expect_eq(check, "samples long before the period ended", early, 0);
}
REQUIREMENT(ibs_extended_period, ibs, NEEDS_IBS_OP, "Op periods beyond 20 bits are honoured",
	    "APM, IbsOpMaxCnt; Linux, perf_ibs_init()");

#define CORE_PERIODS 4

static void sample_beside_core(struct check *check, uint64_t ibs_period)
{
	struct trial core = {
		.counters = BIT(instruction_counter()),
		.period = ROOMY_PERIOD,
		.cap = UINT32_MAX,
	};
	struct ibs_session session = {.core = &core};
	const struct ibs_stream *op = &session.streams[IBS_OP];

	session.streams[IBS_OP] = (struct ibs_stream){
		.period = ibs_period, .flags = ibs_op_counting(), .wanted = 1000};
	trial_arm(&core, EVENT_INSTRUCTIONS, RING3);
	ibs_open(&session);
	ibs_start(&session, IBS_OP);
	counters_start(core.counters);
	ibs_work((CORE_PERIODS * ROOMY_PERIOD + ROOMY_PERIOD / 2) / MIXED_INSTRUCTIONS);
	ibs_close(&session);

	subject(check, "period=%lu", ibs_period);
	record(check, "expected=%d ~pmis=%u ~samples=%u ~nmis=%u ~shared=%u unknown=%u",
	       CORE_PERIODS, trial_total_served(&core), op->samples, session.nmis, session.shared,
	       ibs_unknown_nmis(&session));
	expect_eq(check, "overflows served or merged", trial_total_served(&core) + core.merged,
		  CORE_PERIODS);
	expect_eq(check, "NMIs with no source", ibs_unknown_nmis(&session), 0);
	if (ibs_period < ROOMY_PERIOD)
		expect_at_least(check, "samples", op->samples, 1);
}

/*
 * Linux asks every source on each NMI. Frequent samples test that; with rare ones, no NMI of IBS's
 * can stand in for a PMI that went missing.
 */
static void ibs_with_pmis(struct check *check)
{
	sample_beside_core(check, (uint64_t)4 * IBS_PERIOD);
	sample_beside_core(check, IBS_MAX_CNT * IBS_PERIOD_STEP);
}
REQUIREMENT(ibs_with_pmis, ibs, NEEDS_SAMPLING | NEEDS_IBS_OP,
	    "IBS and a core counter share the NMI, and each NMI has its source",
	    "Linux, perf_ibs_nmi_handler() and amd_pmu_handle_irq()");
