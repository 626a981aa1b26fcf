/* Why no exact number of IBS samples can be required. */
#include "tools/emulator/model/pmu.h"

#define ABORT_ODDS	 8
#define NMI_DELAY	 100
#define MOST_OP_RATE	 (2 * IBS_SCALE)
#define LEAST_FETCH_RATE (IBS_SCALE / 8)
#define MOST_FETCH_RATE	 (IBS_SCALE / 2)

static void speculate(struct fault_state *self, struct ibs_sample *sample)
{
	/* Instructions split into ops, and wrong paths are fetched and dispatched too. */
	self->pmu->ibs.units[sample->kind].rate =
		sample->kind == IBS_OP ? fault_random(self, IBS_SCALE, MOST_OP_RATE)
				       : fault_random(self, LEAST_FETCH_RATE, MOST_FETCH_RATE);
	sample->aborted |= fault_random(self, 1, ABORT_ODDS) == 1;
	sample->delay += fault_size(self, NMI_DELAY);
	if (sample->kind != IBS_FETCH || !sample->op.length)
		return;

	/* A fetch need not begin where an instruction does. */
	uint64_t into = fault_random(self, 0, sample->op.length - 1);

	sample->op.rip += into;
	sample->op.physical_rip += into;
}

FAULT(ibs_noise) = {
	.needs = HAS_IBS,
	.typical = on_any_cpu,
	.on.ibs_sample = speculate,
};
