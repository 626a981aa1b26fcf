/* What a healthy KVM guest sees, from Linux 6.12's kvm/pmu.c: each counter is a perf event of the
 * host. */
#include "tools/emulator/model/pmu.h"

/* The times are in microseconds. */
#define EXIT_TIME	    1
#define PMI_TIME	    4
#define DESCHEDULED_TIME    200
#define EVENT_CREATION_TIME 1000

#define DESCHEDULED_ODDS      256
#define SHORTEST_HOST_PERIOD  32
#define COUNTERS_WITH_WITNESS 2

/* The TSC runs on while the host works; the guest's counters do not. */
static void steal_time(struct fault_state *self, uint64_t how_long)
{
	self->pmu->now += fault_size(self, microseconds(&self->pmu->spec, how_long));
}

/* An overflow that the host has not yet seen is lost when it rebuilds the event. */
static void lose_overflow_in_flight(struct pmu *pmu)
{
	pmu->core.in_flight = 0;
	pmu->core.next_pmi = NEVER;
}

/* `mark` is set while an instruction is emulated, and `value` if the latest overflow came then. */
static void exit_to_host(struct fault_state *self, enum trapped kind, struct work *work)
{
	(void)work;
	if (kind == TRAPPED_CPUID && !self->value)
		lose_overflow_in_flight(self->pmu);
	self->mark = true;
	steal_time(self, EXIT_TIME);
}

static void return_to_guest(struct fault_state *self, const struct work *work)
{
	(void)work;
	self->mark = false;
}

static void write_through_host(struct fault_state *self, struct access *access)
{
	bool reprograms = access->reg >= REG_COUNT && access->reg <= REG_GLOBAL_CONTROL;

	if (!access->write || !reprograms)
		return;
	lose_overflow_in_flight(self->pmu);
	if (access->reg == REG_COUNT && access->index >= FIRST_FIXED)
		access->value &= self->pmu->core.at[access->index].mask;
	if (access->reg == REG_SELECT && (access->value & SELECT_EN) && !self->seen++)
		steal_time(self, EVENT_CREATION_TIME);
}

/* An overflow on an emulated instruction is raised by KVM itself, and so is not lost. */
static void wait_for_host_pmi(struct fault_state *self, struct overflow *overflow)
{
	self->value = self->mark;
	overflow->status_waits = true;
}

static void inject_slowly(struct fault_state *self, struct delivery *delivery)
{
	(void)delivery;
	steal_time(self,
		   fault_random(self, 1, DESCHEDULED_ODDS) == 1 ? DESCHEDULED_TIME : PMI_TIME);
}

/* The host's NMI watchdog holds one real counter, so the guest cannot have them all at once. */
static void lose_to_watchdog(struct fault_state *self, unsigned index, uint64_t *amount)
{
	uint64_t running = running_in_any_ring(&self->pmu->core);
	uint64_t all = self->pmu->spec.general_mask;

	if (index == fault_last_counter(self) && (running & all) == all &&
	    count_bits(all) > COUNTERS_WITH_WITNESS)
		*amount = 0;
}

FAULT(healthy_kvm) = {
	.needs = HAS_COUNTERS,
	.typical = in_a_guest,
	.on = {.trapped = exit_to_host,
	       .retired = return_to_guest,
	       .before_access = write_through_host,
	       .overflow = wait_for_host_pmi,
	       .deliver = inject_slowly,
	       .count = lose_to_watchdog},
};

static void refuse_short_period(struct fault_state *self, struct gate *gate)
{
	const struct counters *core = &self->pmu->core;
	bool starting = !(running_in_any_ring(core) & BIT(gate->index));

	if (starting && counter_until_wrap(&core->at[gate->index]) < SHORTEST_HOST_PERIOD)
		gate->enabled = false;
}

static bool in_a_guest_on_nehalem_or_haswell(const struct pmu_spec *spec)
{
	static const uint8_t hosts[] = {0x1a, 0x1e, 0x2e, HASWELL_MODELS, 0};

	return in_a_guest(spec) && is_intel_model(spec, hosts);
}

FAULT(host_minimum_period) = {
	.typical = in_a_guest_on_nehalem_or_haswell,
	.on.gate = refuse_short_period,
};
