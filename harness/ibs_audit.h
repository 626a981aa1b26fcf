/* Judging a run of IBS. */
#pragma once

#include "harness/check.h"
#include "pmu/ibs.h"

/* Long enough that the count never ends inside the handler that re-armed it. */
#define IBS_PERIOD 0x1000

/* Ops where the CPU can count them, since that tags every instruction alike; else cycles. */
static inline uint64_t ibs_op_counting(void)
{
	return this_ibs()->capabilities & IBS_CAP_OP_COUNT ? IBS_OP_CNT_CTL : 0;
}

/*
 * Records a closed session, and expects that the stream got the samples it wanted, that each had
 * its NMI, and that each NMI had its source. Samples come until there are enough, since no count
 * of them follows from the length of the work.
 */
bool expect_ibs_samples(struct check *check, const struct ibs_session *session, enum ibs_unit unit);

/* Samples work_mixed() with one stream and expects the same. */
bool sample_and_expect(struct check *check, enum ibs_unit unit, struct ibs_stream stream,
		       void *context);
