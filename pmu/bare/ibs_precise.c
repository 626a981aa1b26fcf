#include "pmu/bare/ibs_precise.h"

#include "pmu/bare/ibs.h"
#include "pmu/ibs_sample.h"

/* The period cycles through this many lengths, so that samples land on different instructions. */
#define PERIOD_LENGTHS 7

static struct precise_sample read_op(void)
{
	struct ibs_op_registers registers = {
		.rip = pmu_read(IBS_OP_RIP),
		.data = pmu_read(IBS_OP_DATA),
		.data3 = pmu_read(IBS_OP_DATA3),
	};

	if (registers.data3 & IBS_DATA3_LINEAR_VALID)
		registers.dc_linad = pmu_read(IBS_DC_LINAD);
	if (registers.data3 & IBS_DATA3_PHYS_VALID)
		registers.dc_physad = pmu_read(IBS_DC_PHYSAD);
	if (registers.data3 & IBS_DATA3_DC_MISS)
		registers.data2 = pmu_read(IBS_OP_DATA2);
	if (registers.data & IBS_DATA_TAKEN && this_pmu()->caps.ibs & IBS_CAP_BRANCH_TARGET)
		registers.br_target = pmu_read(IBS_BR_TARGET);
	return ibs_op_sample(&registers);
}

static struct precise_sample read_fetch(void)
{
	return ibs_fetch_sample(pmu_read(IBS_FETCH_CTL), pmu_read(IBS_FETCH_LINAD),
				pmu_read(IBS_FETCH_PHYSAD));
}

static void hand_over(struct ibs_session *session, enum ibs_unit unit)
{
	const struct precise_sampling *sampling = session->context;
	struct ibs_stream *stream = &session->streams[unit];

	if (sampling->varied)
		stream->period =
			sampling->period + stream->samples % PERIOD_LENGTHS * IBS_PERIOD_STEP;
	if (!sampling->take)
		return;

	struct precise_sample taken = unit == IBS_OP ? read_op() : read_fetch();

	if (sampling->take(&taken, sampling->context))
		stream->wanted = stream->samples;
}

static struct precise_run sample_unit(enum ibs_unit unit, struct precise_sampling sampling,
				      uint64_t flags)
{
	struct ibs_session session = {.context = &sampling, .work = sampling.work};
	struct ibs_stream *stream = &session.streams[unit];

	*stream = (struct ibs_stream){.period = sampling.period,
				      .flags = flags,
				      .wanted = sampling.wanted,
				      .on_sample = hand_over};
	ibs_open(&session);
	ibs_start(&session, unit);
	if (sampling.iterations)
		ibs_work_on(&session, sampling.iterations);
	else
		ibs_collect(&session, unit);
	ibs_close(&session);
	return (struct precise_run){
		.samples = stream->samples,
		.wanted = stream->wanted,
		.nmis = session.nmis.total,
		.empty = session.nmis.empty,
		.unknown = ibs_unknown_nmis(&session),
		.stalled = stream->stalled,
	};
}

struct precise_run ibs_sample_ops(const struct precise_sampling *sampling)
{
	return sample_unit(IBS_OP, *sampling, ibs_mode_bits(UNIT_IBS_OP, sampling));
}

struct precise_run ibs_sample_fetches(const struct precise_sampling *sampling)
{
	return sample_unit(IBS_FETCH, *sampling, ibs_mode_bits(UNIT_IBS_FETCH, sampling));
}
