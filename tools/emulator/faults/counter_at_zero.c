/*
 * An overflowed counter that rests at exactly 0, and Xen's way around it. `mark` has the counters
 * that overflowed.
 */
#include "tools/emulator/model/pmu.h"

static void mark_overflow(struct fault_state *self, struct overflow *overflow)
{
	if (overflow->interrupts)
		self->mark |= BIT(overflow->index);
}

static uint64_t resting_at_zero(const struct fault_state *self)
{
	uint64_t resting = 0;

	for_each_bit(index, self->mark & self->pmu->core.interrupting)
		if (!self->pmu->core.at[index].value)
			resting |= BIT(index);
	return resting;
}

static void forget_on_write(struct fault_state *self, struct access *access)
{
	if (access->write && access->reg == REG_COUNT)
		self->mark &= ~BIT(access->index);
}

static void note_handler_entry(struct fault_state *self, struct delivery *delivery)
{
	(void)delivery;
	self->seen = !(self->pmu->lapic->registers[LAPIC_LVT_PMC] & LVT_MASKED);
}

static void repeat_pmi(struct fault_state *self, uint64_t counters)
{
	self->seen = false;
	if (counters)
		pmi_raise(self->pmu, 0, counters);
}

static void loop_while_zero(struct fault_state *self, bool to_user)
{
	(void)to_user;
	if (!self->seen)
		return;
	self->mark = resting_at_zero(self);
	repeat_pmi(self, self->mark);
}

static bool on_models_named_by_xen(const struct pmu_spec *spec)
{
	return is_intel_model(spec, (const uint8_t[]){0x1a, 0x2a, 0x2e, 0x2f, 0}) &&
	       !in_a_guest(spec);
}

FAULT(pmi_loop_at_zero) = {
	.name = "pmi-loop-at-zero",
	.summary = "An overflowed counter that the handler leaves at 0 interrupts again",
	.needs = HAS_INTEL | HAS_COUNTERS,
	.typical = on_models_named_by_xen,
	.on = {.overflow = mark_overflow,
	       .after_access = forget_on_write,
	       .deliver = note_handler_entry,
	       .iret = loop_while_zero},
};

/* `value` has the counters whose storm has begun. */
static void loop_until_masked(struct fault_state *self, bool to_user)
{
	(void)to_user;
	if (!self->seen)
		return;
	self->value = (self->value | resting_at_zero(self)) & self->pmu->core.interrupting;
	self->mark = 0;
	if (self->pmu->lapic->registers[LAPIC_LVT_PMC] & LVT_MASKED)
		self->value = 0;
	repeat_pmi(self, self->value);
}

FAULT(pmi_storm_endless) = {
	.name = "pmi-storm-endless",
	.summary = "Like pmi-loop-at-zero, but only masking LVTPC or clearing the INT bit ends it",
	.needs = HAS_INTEL | HAS_COUNTERS,
	.on = {.overflow = mark_overflow,
	       .after_access = forget_on_write,
	       .deliver = note_handler_entry,
	       .iret = loop_until_masked},
};

static void bump_to_one(struct fault_state *self, struct delivery *delivery)
{
	uint64_t resting = resting_at_zero(self);

	(void)delivery;
	for_each_bit(index, resting)
		self->pmu->core.at[index].value = 1;
	self->mark = 0;
}

FAULT(xen_pmi_overcount) = {
	.name = "xen-pmi-overcount",
	.summary = "On a PMI, an overflowed counter that holds 0 becomes 1",
	.hypervisor = XEN,
	.needs = HAS_INTEL | HAS_COUNTERS,
	.on = {.overflow = mark_overflow, .after_access = forget_on_write, .deliver = bump_to_one},
};
