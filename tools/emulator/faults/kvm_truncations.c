/* Faults of KVM that came from keeping a register's value in a type too narrow for it. */
#include "tools/emulator/model/pmu.h"

#define AMD_EVENT_HIGH BITS(35, 32)
#define THIRD_FIXED    (FIRST_FIXED + 2)

/*
 * KVM compared a new fixed control with the low 8 bits of the old one, and so took the clearing of
 * the third field for no change (Linux 05519c86d699). `value` is that counter's select before the
 * write.
 */
static void remember_third_fixed(struct fault_state *self, struct access *access)
{
	const struct counters *core = &self->pmu->core;

	if (access->reg == REG_FIXED_CONTROL && access->write)
		self->value = running_in_any_ring(core) & BIT(THIRD_FIXED)
				      ? core->at[THIRD_FIXED].select
				      : 0;
}

/* A write to the global control makes KVM look at the counter again. */
static void keep_third_fixed(struct fault_state *self, struct access *access)
{
	struct pmu *pmu = self->pmu;

	if (!access->write || !self->value)
		return;
	if (access->reg == REG_FIXED_CONTROL && !pmu->core.at[THIRD_FIXED].select)
		counters_select(pmu, THIRD_FIXED, self->value);
	else if (access->reg == REG_GLOBAL_CONTROL)
		intel_set_fixed_control(pmu, pmu->core.fixed_control);
	counters_reprogram(pmu);
}

FAULT(kvm_fixed_counter_runs_on) = {
	.name = "kvm-fixed-counter-runs-on",
	.summary =
		"Fixed counter 2 goes on counting when its field of the fixed control is cleared",
	.hypervisor = KVM,
	.needs = HAS_INTEL | HAS_FIXED,
	.on = {.before_access = remember_third_fixed, .after_access = keep_third_fixed},
};

/* KVM treated a write to a fixed counter like a 32-bit one (Linux 2924b52117b2). */
static void sign_extend_fixed(struct fault_state *self, struct access *access)
{
	if (access->reg == REG_COUNT && access->write && access->index >= FIRST_FIXED)
		access->value =
			(uint64_t)(int32_t)access->value & self->pmu->core.at[access->index].mask;
}

FAULT(kvm_fixed_write_truncated) = {
	.name = "kvm-fixed-write-truncated",
	.summary = "A write to a fixed counter keeps 32 bits, and copies the last of them upwards",
	.hypervisor = KVM,
	.needs = HAS_INTEL | HAS_FIXED,
	.on.before_access = sign_extend_fixed,
};

/* KVM dropped bits 11:8 of the event (Linux b8bfee85f130). The guest still reads them back. */
static void count_low_event(struct fault_state *self, struct access *access)
{
	if (access->reg != REG_SELECT || !access->write)
		return;

	struct counter *counter = &self->pmu->core.at[access->index];

	counter->event =
		event_of_select(self->pmu, access->index, counter->select & ~AMD_EVENT_HIGH);
	counters_reprogram(self->pmu);
}

FAULT(kvm_event_high_bits_dropped) = {
	.name = "kvm-event-high-bits-dropped",
	.summary = "An event select holds bits 11:8 of the event, but they choose nothing",
	.hypervisor = KVM,
	.needs = HAS_AMD | HAS_COUNTERS,
	.on.after_access = count_low_event,
};
