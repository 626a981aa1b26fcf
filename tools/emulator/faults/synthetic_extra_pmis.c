/* Plain faults that add PMIs, which no known machine has. */
#include "tools/emulator/model/pmu.h"

#define PMIS_PER_EXTRA 20
#define EARLY_DISTANCE 200

static void choose_duplicate(struct fault_state *self, struct delivery *delivery)
{
	(void)delivery;
	self->mark |= fault_every(self, PMIS_PER_EXTRA);
}

static void send_duplicate(struct fault_state *self, bool to_user)
{
	(void)to_user;
	if (self->mark)
		pmi_raise(self->pmu, 0, 0);
	self->mark = false;
}

FAULT(pmi_duplicated) = {
	.name = "pmi-duplicated",
	.summary = "Every 20th PMI comes again as its handler returns",
	.needs = HAS_COUNTERS,
	.on = {.deliver = choose_duplicate, .iret = send_duplicate},
};

/* `mark` is when the previous overflow came. */
static void plan_spurious(struct fault_state *self, struct overflow *overflow)
{
	if (!overflow->interrupts)
		return;
	if (fault_every(self, PMIS_PER_EXTRA))
		fault_set_alarm(self, (self->pmu->instructions - self->mark) / 2);
	self->mark = self->pmu->instructions;
}

static void send_spurious(struct fault_state *self)
{
	if (self->pmu->core.interrupting)
		pmi_raise(self->pmu, 0, 0);
}

FAULT(pmi_spurious) = {
	.name = "pmi-spurious",
	.summary = "In the middle of every 20th period comes a PMI with no overflow",
	.needs = HAS_COUNTERS,
	.on = {.overflow = plan_spurious, .alarm = send_spurious},
};

static void plan_early(struct fault_state *self)
{
	fault_set_alarm(self, EARLY_DISTANCE);
}

static void plan_first_early(struct fault_state *self, struct access *access)
{
	if (access->write && self->pmu->core.interrupting)
		plan_early(self);
}

FAULT(pmi_ignores_period) = {
	.name = "pmi-ignores-period",
	.summary = "A PMI comes 200 instructions after each start or unmask, whatever the count",
	.needs = HAS_COUNTERS,
	.on = {.after_access = plan_first_early, .unmask = plan_early, .alarm = send_spurious},
};

static void always_interrupt(struct fault_state *self, struct gate *gate)
{
	(void)self;
	gate->interrupts = true;
}

FAULT(pmi_without_int) = {
	.name = "pmi-without-int",
	.summary = "Every overflow raises a PMI, even with the INT bit clear",
	.needs = HAS_COUNTERS,
	.on.gate = always_interrupt,
};

static void ignore_mask(struct fault_state *self, struct delivery *delivery)
{
	(void)self;
	delivery->ignores_mask = true;
}

FAULT(pmi_through_mask) = {
	.name = "pmi-through-mask",
	.summary = "PMIs pass a masked LVTPC",
	.needs = HAS_COUNTERS,
	.on.deliver = ignore_mask,
};
