/* IBS state that does not survive CC6. */
#include "tools/emulator/model/pmu.h"

/* These are ticks from the request to sleep. No document gives the real window's width or place. */
#define NOISY_WINDOW	    400
#define NARROW_WINDOW_START 260
#define NARROW_WINDOW	    64

/* The window starts at `mark`, and is `size` long. */
static void place_window(struct fault_state *self)
{
	bool noisy = self->pmu->faults.noisy;

	self->mark = noisy ? fault_random(self, 0, SLEEP_ENTRY_TICKS - NOISY_WINDOW) : 0;
	self->size = noisy ? NOISY_WINDOW : NEVER;
}

static void lose_valid_bit(struct fault_state *self, struct ibs_sample *sample)
{
	uint64_t asleep_for = self->pmu->now - self->pmu->power.sleep_began;

	if (sample->entering_cc6 && sample->kind == IBS_OP && asleep_for >= self->mark &&
	    asleep_for - self->mark < self->size)
		sample->sets_valid = false;
}

FAULT(ibs_valid_lost_in_cc6) = {
	.name = "ibs-valid-lost-in-cc6",
	.summary =
		"An op count that expires as the core enters CC6 gives an NMI with no valid bit (erratum 1215)",
	.needs = HAS_IBS | HAS_CC6,
	.on = {.reset = place_window, .ibs_sample = lose_valid_bit},
};

static void place_narrow_window(struct fault_state *self)
{
	self->mark = NARROW_WINDOW_START;
	self->size = NARROW_WINDOW;
}

FAULT(ibs_valid_lost_narrowly) = {
	.name = "ibs-valid-lost-narrowly",
	.summary = "As ibs-valid-lost-in-cc6, but only within 64 ticks of the entry",
	.needs = HAS_IBS | HAS_CC6,
	.on = {.reset = place_narrow_window, .ibs_sample = lose_valid_bit},
};

static void lose_nmi_asleep(struct fault_state *self, struct ibs_sample *sample)
{
	sample->interrupts &= !self->pmu->power.asleep;
}

FAULT(ibs_nmi_lost_in_sleep) = {
	.name = "ibs-nmi-lost-in-sleep",
	.summary = "A sample that is taken as the core goes to sleep brings no NMI",
	.needs = HAS_IBS,
	.on.ibs_sample = lose_nmi_asleep,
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
