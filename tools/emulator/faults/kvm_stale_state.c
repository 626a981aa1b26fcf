/* Faults of KVM that come from what it remembers of a counter's past (Linux 6.12, kvm/pmu.c). */
#include "tools/emulator/model/pmu.h"

/*
 * KVM sets its perf event up anew for each instruction that it emulates and counts, so the fault
 * spares counters of ring 0. Of the others, it affects only the first one that interrupts.
 */
static bool is_followed(const struct fault_state *self, unsigned index)
{
	const struct counters *core = &self->pmu->core;
	uint64_t exposed = core->running[true] & ~core->running[false] & core->interrupting;

	return (exposed & -exposed) == BIT(index);
}

/* `seen` is the count of the host's event. `value` is what is left of a moved period, or 0. */
static void rebuild_event(struct fault_state *self)
{
	self->seen = self->value = 0;
}

static void move_period(struct fault_state *self, struct access *access)
{
	if (!access->write || access->reg < REG_COUNT || access->reg > REG_GLOBAL_CONTROL)
		return;
	if (access->reg != REG_COUNT) {
		rebuild_event(self);
	} else if (is_followed(self, access->index) && self->seen) {
		const struct counter *counter = &self->pmu->core.at[access->index];

		self->value = (self->seen - counter->value) & counter->mask;
		fault_set_alarm(self, self->value);
	}
}

static void count_down(struct fault_state *self, unsigned index, uint64_t *amount)
{
	if (!is_followed(self, index))
		return;
	self->seen += *amount;
	if (self->value > *amount) {
		self->value -= *amount;
	} else if (self->value) {
		self->value = 0;
		counter_overflow(self->pmu, index);
	}
}

/* The alarm counts ring 0's instructions too, and so may ring before the period is over. */
static void wait_for_rest(struct fault_state *self)
{
	if (self->value)
		fault_set_alarm(self, self->value);
}

static void miss_true_wrap(struct fault_state *self, struct overflow *overflow)
{
	if (self->value && is_followed(self, overflow->index))
		overflow->sets_status = overflow->interrupts = false;
}

static void rebuild_after_pmi(struct fault_state *self, struct delivery *delivery)
{
	(void)delivery;
	rebuild_event(self);
}

static void rebuild_after_exit(struct fault_state *self, enum trapped kind, struct work *work)
{
	(void)kind, (void)work;
	if (self->pmu->user)
		rebuild_event(self);
}

FAULT(kvm_write_moves_overflow) = {
	.name = "kvm-write-moves-overflow",
	.summary = "After a write to a running counter, it overflows as it passes its old count",
	.hypervisor = KVM,
	.needs = HAS_COUNTERS,
	.on = {.after_access = move_period,
	       .count = count_down,
	       .alarm = wait_for_rest,
	       .overflow = miss_true_wrap,
	       .deliver = rebuild_after_pmi,
	       .trapped = rebuild_after_exit},
};

/* `seen` has the counters that ran until now, and `mark` those whose last event had INT. */
static void remember_int(struct fault_state *self, const struct work *work)
{
	const struct counters *core = &self->pmu->core;

	(void)work;
	self->seen = running_in_any_ring(core);
	self->mark = (self->mark & ~self->seen) | (core->interrupting & self->seen);
}

static void obey_old_int(struct fault_state *self, struct overflow *overflow)
{
	if (!(self->seen & BIT(overflow->index)) &&
	    self->pmu->core.at[overflow->index].event == EVENT_INSTRUCTIONS)
		overflow->interrupts = self->mark & BIT(overflow->index);
}

FAULT(kvm_first_pmi_lost) = {
	.name = "kvm-first-pmi-lost",
	.summary = "A counter that wraps on the WRMSR that starts it obeys its previous INT bit",
	.hypervisor = KVM,
	.needs = HAS_COUNTERS,
	.on = {.retired = remember_int, .overflow = obey_old_int},
};
