/* IBS and a core counter on one NMI. */
#include "harness/ibs_audit.h"
#include "pmu/bare/ibs.h"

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

	session.streams[IBS_OP] =
		(struct ibs_stream){.period = ibs_period,
				    .flags = ibs_counts_ops() ? IBS_OP_CNT_CTL : 0,
				    .wanted = 1000};
	trial_arm(&core, EVENT_INSTRUCTIONS, RING3);
	ibs_open(&session);
	ibs_start(&session, IBS_OP);
	counters_start(core.counters);
	ibs_work((CORE_PERIODS * ROOMY_PERIOD + ROOMY_PERIOD / 2) / MIXED_INSTRUCTIONS);
	ibs_close(&session);

	subject(check, "period=%lu", ibs_period);
	record(check, "expected=%d ~pmis=%u ~samples=%u ~nmis=%u ~shared=%u unknown=%u",
	       CORE_PERIODS, trial_total_served(&core), op->samples, session.nmis.total,
	       session.nmis.shared, ibs_unknown_nmis(&session));
	expect_eq(check, "overflows served or merged", trial_total_served(&core) + core.merged,
		  CORE_PERIODS);
	expect_eq(check, "NMIs with no source", ibs_unknown_nmis(&session), 0);
	if (ibs_period < ROOMY_PERIOD)
		expect_at_least(check, "samples", op->samples, 1);
}

/*
 * Linux asks every source on each NMI. A run with frequent samples tests that. In a second run they
 * are rare, so that no NMI of IBS's can stand in for a PMI that went missing.
 */
static void ibs_with_pmis(struct check *check)
{
	sample_beside_core(check, (uint64_t)4 * IBS_PERIOD);
	sample_beside_core(check, IBS_MAX_CNT * IBS_PERIOD_STEP);
}
REQUIREMENT(ibs_with_pmis, ibs, NEEDS_SAMPLING | NEEDS_UNIT(IBS_OP),
	    "IBS and a core counter share the NMI, and each NMI has its source",
	    "Linux, perf_ibs_nmi_handler() and amd_pmu_handle_irq()");
