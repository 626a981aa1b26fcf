/* Events that a hypervisor adds or loses. */
#include "tools/emulator/model/pmu.h"

#define SHARING_CYCLE  100000 /* The host has the last tenth of this many instructions. */
#define HOST_TICK      3000000
#define CLUSTER_LENGTH 16

static void take_turns(struct fault_state *self)
{
	self->mark = self->seen++ % 2;
	fault_set_alarm(self, fault_size(self, SHARING_CYCLE) * (self->mark ? 1 : 9) / 10);
	counters_reprogram(self->pmu);
}

static void pause_for_host(struct fault_state *self, struct gate *gate)
{
	gate->enabled &= !self->mark;
}

FAULT(vpmu_drops_events) = {
	.name = "vpmu-drops-events",
	.summary = "All counters pause for the last tenth of every 100,000 instructions",
	.hypervisor = KVM,
	.needs = HAS_COUNTERS,
	.on = {.reset = take_turns, .alarm = take_turns, .gate = pause_for_host},
};

static void count_vmrun(struct fault_state *self, enum trapped kind, struct work *work)
{
	(void)self, (void)kind;
	work->of[EVENT_INSTRUCTIONS]++;
	work->of[EVENT_BRANCHES]++;
}

FAULT(amd_vmrun_counted) = {
	.name = "amd-vmrun-counted",
	.summary = "Each CPUID, MSR or I/O instruction adds an instruction and a branch",
	.hypervisor = KVM,
	.needs = HAS_AMD | HAS_COUNTERS,
	.typical = in_a_guest,
	.on.trapped = count_vmrun,
};

/* The host's own timer interrupts are VM exits too. */
static void count_host_interrupt(struct fault_state *self)
{
	counters_add_event(self->pmu, self->pmu->user, EVENT_INSTRUCTIONS, 1);
	counters_add_event(self->pmu, self->pmu->user, EVENT_BRANCHES, 1);
	fault_set_alarm(self, fault_size(self, HOST_TICK));
}

static bool in_a_guest_on_amd_or_atom(const struct pmu_spec *spec)
{
	return in_a_guest(spec) && (spec->features & (HAS_AMD | HAS_ATOM));
}

FAULT(host_interrupts) = {
	.typical = in_a_guest_on_amd_or_atom,
	.on = {.reset = count_host_interrupt, .alarm = count_host_interrupt},
};

/*
 * `seen` counts the branches since the last CPUID, and `value` the conditional ones. `mark` is the
 * instruction count at that CPUID.
 */
static void note_branches(struct fault_state *self, const struct work *work)
{
	self->seen += work->of[EVENT_BRANCHES];
	self->value += work->of[EVENT_CONDITIONALS];
}

static void take_back_cluster(struct fault_state *self, enum trapped kind, struct work *work)
{
	struct pmu *pmu = self->pmu;
	bool clustered = pmu->instructions - self->mark < CLUSTER_LENGTH;

	(void)work;
	if (kind != TRAPPED_CPUID)
		return;
	for_each_bit(index, clustered ? pmu->core.running[pmu->user] : 0) {
		struct counter *counter = &pmu->core.at[index];

		if (counter->event == EVENT_BRANCHES)
			counter->value -= least(counter->value, self->seen);
		if (counter->event == EVENT_CONDITIONALS)
			counter->value -= least(counter->value, self->value);
	}
	self->mark = pmu->instructions;
	self->seen = self->value = 0;
}

FAULT(vmware_loses_branches) = {
	.name = "vmware-loses-branches",
	.summary = "Branches between two CPUIDs under 16 instructions apart are not counted",
	.hypervisor = VMWARE,
	.needs = HAS_COUNTERS,
	.on = {.retired = note_branches, .trapped = take_back_cluster},
};

static void withhold_conditionals(struct fault_state *self, struct gate *gate)
{
	gate->enabled &= self->pmu->core.at[gate->index].event != EVENT_CONDITIONALS;
}

FAULT(guest_lacks_branch_event) = {
	.name = "guest-lacks-branch-event",
	.summary = "The event of conditional branches counts nothing, as behind KVM's event filter",
	.hypervisor = KVM,
	.needs = HAS_COUNTERS,
	.on.gate = withhold_conditionals,
};
