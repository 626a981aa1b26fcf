/* Plain faults that lose PMIs, which no known machine has. */
#include "tools/emulator/model/pmu.h"

#define PMIS_PER_LOSS 20
#define CLOSE_EVENTS  16

static void drop_some(struct fault_state *self, struct delivery *delivery)
{
	delivery->dropped |= fault_every(self, PMIS_PER_LOSS);
}

FAULT(pmi_dropped) = {
	.name = "pmi-dropped",
	.summary = "Every 20th PMI is dropped",
	.needs = HAS_COUNTERS,
	.on.deliver = drop_some,
};

static void misroute_some(struct fault_state *self, struct delivery *delivery)
{
	uint32_t lvt = self->pmu->lapic->registers[LAPIC_LVT_PMC];

	if (self->pmu->cpu != 1 || (lvt & LVT_MASKED) || !fault_every(self, PMIS_PER_LOSS))
		return;
	delivery->dropped = true;
	lapic_accept(self->pmu->board->first_cpu->lapic, lvt);
}

FAULT(pmi_wrong_cpu) = {
	.name = "pmi-wrong-cpu",
	.summary = "Every 20th PMI of CPU 1 goes to CPU 0",
	.needs = HAS_COUNTERS | HAS_SECOND_CPU,
	.on.deliver = misroute_some,
};

/*
 * `seen` is when the last overflow came, and `value` its counter. `mark` has the counters that were
 * close to overflow at the last PMI.
 */
static void lose_second(struct fault_state *self, struct overflow *overflow)
{
	uint64_t now = self->pmu->instructions, bit = BIT(overflow->index);

	if (!overflow->interrupts)
		return;
	if ((self->mark & bit) || (now - self->seen <= CLOSE_EVENTS && self->value != bit))
		overflow->sets_status = overflow->interrupts = false;
	self->mark &= ~bit;
	self->seen = now;
	self->value = bit;
}

/* A handler that is not counted may run between the two overflows. */
static void mark_close_counters(struct fault_state *self, struct delivery *delivery)
{
	const struct counters *core = &self->pmu->core;

	(void)delivery;
	self->mark = 0;
	for_each_bit(index, core->interrupting)
		if (counter_until_wrap(&core->at[index]) <= CLOSE_EVENTS)
			self->mark |= BIT(index);
}

FAULT(second_overflow_lost) = {
	.name = "second-overflow-lost",
	.summary =
		"Of two counters that overflow together, the second sets no status and raises nothing",
	.needs = HAS_COUNTERS,
	.on = {.overflow = lose_second, .deliver = mark_close_counters},
};

static void drop_while_blocked(struct fault_state *self, struct delivery *delivery)
{
	delivery->dropped |= self->pmu->lapic->nmi_blocked;
}

FAULT(overflow_in_handler_lost) = {
	.name = "overflow-in-handler-lost",
	.summary = "A PMI that is raised while NMIs are blocked is not held",
	.needs = HAS_COUNTERS,
	.on.deliver = drop_while_blocked,
};

static void drop_fixed_vector(struct fault_state *self, struct delivery *delivery)
{
	delivery->dropped |=
		field(self->pmu->lapic->registers[LAPIC_LVT_PMC], LVT_MODE) == MODE_FIXED;
}

FAULT(no_fixed_vector_pmi) = {
	.name = "no-fixed-vector-pmi",
	.summary = "PMIs come as NMIs, but never on a fixed vector",
	.needs = HAS_COUNTERS,
	.on.deliver = drop_fixed_vector,
};

static void silence_ring_0(struct fault_state *self, struct overflow *overflow)
{
	overflow->interrupts &= self->pmu->user;
}

FAULT(no_pmi_in_ring0) = {
	.name = "no-pmi-in-ring0",
	.summary = "An overflow in ring 0 raises no PMI",
	.needs = HAS_COUNTERS,
	.on.overflow = silence_ring_0,
};

static void silence_cycles(struct fault_state *self, struct gate *gate)
{
	gate->interrupts &= self->pmu->core.at[gate->index].event != EVENT_CYCLES;
}

FAULT(no_pmi_from_cycles) = {
	.name = "no-pmi-from-cycles",
	.summary = "A counter of core cycles raises no PMI",
	.needs = HAS_COUNTERS,
	.on.gate = silence_cycles,
};

static void silence_conditionals(struct fault_state *self, struct gate *gate)
{
	gate->interrupts &= self->pmu->core.at[gate->index].event != EVENT_CONDITIONALS;
}

FAULT(no_pmi_from_conditionals) = {
	.name = "no-pmi-from-conditionals",
	.summary = "A counter of conditional branches raises no PMI",
	.needs = HAS_COUNTERS,
	.on.gate = silence_conditionals,
};

static void silence_fixed(struct fault_state *self, struct gate *gate)
{
	(void)self;
	gate->interrupts &= gate->index < FIRST_FIXED;
}

FAULT(no_pmi_from_fixed) = {
	.name = "no-pmi-from-fixed",
	.summary = "Fixed counters raise no PMI",
	.needs = HAS_FIXED,
	.on.gate = silence_fixed,
};

static void silence_last(struct fault_state *self, struct gate *gate)
{
	gate->interrupts &= gate->index != fault_last_counter(self);
}

FAULT(no_pmi_from_last_counter) = {
	.name = "no-pmi-from-last-counter",
	.summary = "The last general counter raises no PMI",
	.needs = HAS_COUNTERS,
	.on.gate = silence_last,
};
