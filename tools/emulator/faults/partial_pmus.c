/* PMUs of which only a part counts. The registers all hold what is written. */
#include "tools/emulator/model/pmu.h"

#define DEAD_COUNTERS	    (BIT(0) | BIT(2))
#define FIRST_UPPER_COUNTER 4
#define TSX_COUNTER	    3
#define RTM_FORCE_ABORT	    BIT(0)

static void deny_instructions(struct fault_state *self, struct gate *gate)
{
	gate->enabled &= gate->index >= FIRST_FIXED ||
			 self->pmu->core.at[gate->index].event != EVENT_INSTRUCTIONS;
}

/* KVM's filter has one list for event selects, and another for the fixed counters. */
FAULT(event_filtered_by_host) = {
	.name = "event-filtered-by-host",
	.summary = "The general counters count every event but instructions",
	.hypervisor = KVM,
	.needs = HAS_COUNTERS,
	.on.gate = deny_instructions,
};

static void count_nothing(struct fault_state *self, unsigned index, uint64_t *amount)
{
	(void)self, (void)index;
	*amount = 0;
}

/* KVM adds the instructions that it emulates by itself, with no real counter. */
static void count_emulated(struct fault_state *self, enum trapped kind, struct work *work)
{
	(void)kind, (void)work;
	counters_add_event(self->pmu, self->pmu->user, EVENT_INSTRUCTIONS, 1);
}

FAULT(host_holds_counters) = {
	.name = "host-holds-counters",
	.summary = "The host uses all real counters, so only emulated instructions are counted",
	.hypervisor = KVM,
	.needs = HAS_COUNTERS,
	.on = {.count = count_nothing, .trapped = count_emulated},
};

static void stop_some(struct fault_state *self, struct gate *gate)
{
	(void)self;
	gate->enabled &= !(DEAD_COUNTERS & BIT(gate->index));
}

FAULT(dead_counters) = {
	.name = "dead-counters",
	.summary = "General counters 0 and 2 never count",
	.hypervisor = VMWARE,
	.needs = HAS_COUNTERS,
	.on.gate = stop_some,
};

static void need_os(struct fault_state *self, struct gate *gate)
{
	(void)self;
	if (gate->index >= FIRST_UPPER_COUNTER && gate->index < FIRST_FIXED)
		gate->in_user &= gate->in_kernel;
}

static bool on_bare_broadwell(const struct pmu_spec *spec)
{
	static const uint8_t broadwells[] = {0x3d, 0x47, 0x4f, 0x56, 0};

	return is_intel_model(spec, broadwells) && on_bare_metal(spec);
}

/*
 * The source is LIKWID's perfmon_broadwell.h. Only a core without Hyper-Threading has these
 * counters.
 */
FAULT(broadwell_upper_counters_need_os) = {
	.name = "broadwell-upper-counters-need-os",
	.summary = "General counters from 4 on count nothing with USR alone",
	.needs = HAS_INTEL | HAS_COUNTERS,
	.typical = on_bare_broadwell,
	.on.gate = need_os,
};

static void keep_for_microcode(struct fault_state *self, unsigned index, uint64_t *amount)
{
	if (index == TSX_COUNTER && !(self->pmu->core.tsx_force_abort & RTM_FORCE_ABORT))
		*amount = 0;
}

/*
 * Microcode keeps counter 3 unless transactions are forced to abort (Linux,
 * tfa_get_event_constraints()).
 */
FAULT(tsx_takes_a_counter) = {
	.needs = HAS_TSX_FORCE_ABORT,
	.typical = on_bare_metal,
	.on.count = keep_for_microcode,
};
