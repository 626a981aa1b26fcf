/* IBS state that does not survive CC6. */
#include "tools/emulator/model/pmu.h"

static void lose_valid_bit(struct fault_state *self, struct ibs_sample *sample)
{
	(void)self;
	if (sample->entering_cc6 && sample->kind == IBS_OP)
		sample->sets_valid = false;
}

FAULT(ibs_valid_lost_in_cc6) = {
	.name = "ibs-valid-lost-in-cc6",
	.summary =
		"An op count that expires as the core enters CC6 gives an NMI with no valid bit (erratum 1215)",
	.needs = HAS_IBS | HAS_CC6,
	.on.ibs_sample = lose_valid_bit,
};

static void note_cc6(struct fault_state *self, bool from_cc6, uint64_t *latency)
{
	(void)latency;
	self->mark |= from_cc6;
}

static void zero_fetch_address(struct fault_state *self, struct ibs_sample *sample)
{
	if (sample->kind != IBS_FETCH || !self->mark)
		return;
	self->mark = false;
	sample->op.rip = sample->op.physical_rip = sample->op.length = 0;
}

FAULT(ibs_fetch_zero_address) = {
	.name = "ibs-fetch-zero-address",
	.summary = "The first fetch sample after CC6 has address 0 (erratum 1197)",
	.needs = HAS_IBS | HAS_CC6,
	.on = {.wake = note_cc6, .ibs_sample = zero_fetch_address},
};
