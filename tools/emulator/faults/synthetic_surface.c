/* Small slips in a bound, a mask or a table, as a hypervisor might make them. */
#include "tools/emulator/model/pmu.h"

#define AMD_EVENT_HIGH BITS(35, 32)
#define RDPMC_FAST     BIT(31)
#define THIRD_FIXED    (FIRST_FIXED + 2)

static void refuse_high_event(struct fault_state *self, struct access *access)
{
	(void)self;
	if (access->reg == REG_SELECT && access->write && (access->value & AMD_EVENT_HIGH))
		access->result = ACCESS_FAULTS;
}

FAULT(event_high_bits_fault) = {
	.name = "event-high-bits-fault",
	.summary = "An event select raises #GP for bits 11:8 of the event",
	.hypervisor = KVM,
	.needs = HAS_AMD | HAS_COUNTERS,
	.on.before_access = refuse_high_event,
};

static void couple_bits(struct fault_state *self, struct access *access)
{
	if (is_last_counter(self, access, REG_SELECT) && !access->write &&
	    (access->value & SELECT_EDGE))
		access->value |= SELECT_INV;
}

FAULT(edge_reads_as_invert) = {
	.name = "edge-reads-as-invert",
	.summary = "The last event select reads back with the invert bit whenever it has edge",
	.needs = HAS_COUNTERS,
	.on.after_access = couple_bits,
};

/* `value` is the last write, which the register shows whether it was legal or not. */
static void keep_any_write(struct fault_state *self, struct access *access)
{
	if (access->reg != REG_GLOBAL_CONTROL)
		return;
	if (access->write) {
		self->seen++;
		self->value = access->value;
		access->value &= self->pmu->core.present | ~BITS(31, 0);
	} else if (self->seen) {
		access->value = self->value;
		access->result = ACCESS_DONE;
	}
}

FAULT(global_ctrl_keeps_reserved) = {
	.name = "global-ctrl-keeps-reserved",
	.summary =
		"The global control takes bits of absent counters, and keeps a write that faults",
	.hypervisor = KVM,
	.needs = HAS_GLOBAL,
	.on.before_access = keep_any_write,
};

static void refuse_idle_reset(struct fault_state *self, struct access *access)
{
	if (access->reg == REG_STATUS_CLEAR &&
	    (!access->write || (access->value & ~self->pmu->core.status)))
		access->result = ACCESS_FAULTS;
}

FAULT(status_reset_strict) = {
	.name = "status-reset-strict",
	.summary = "The status-reset register faults on a read, and on a bit that is not set",
	.hypervisor = KVM,
	.needs = HAS_GLOBAL,
	.on.before_access = refuse_idle_reset,
};

static void reset_all(struct fault_state *self, struct access *access)
{
	if (access->reg != REG_STATUS_CLEAR)
		return;
	if (!access->write)
		access->value = self->pmu->core.status;
	else if (access->value)
		self->pmu->core.status &= ~self->pmu->core.present;
}

FAULT(status_reset_clears_all) = {
	.name = "status-reset-clears-all",
	.summary =
		"Resetting one status bit clears every counter's, and the register reads as they do",
	.hypervisor = KVM,
	.needs = HAS_GLOBAL,
	.on.after_access = reset_all,
};

static void lead_to_first(struct fault_state *self, struct access *access)
{
	if (is_core_register(access) || access->write)
		return;

	struct access before = {.address = access->address - 1, .rdpmc = access->rdpmc};
	bool is_amd = has(&self->pmu->spec, HAS_AMD);

	if ((is_amd ? amd_decode(self->pmu, &before) : intel_decode(self->pmu, &before)) &&
	    before.reg == REG_COUNT)
		decoded(access, REG_COUNT, 0);
}

FAULT(one_counter_too_many) = {
	.name = "one-counter-too-many",
	.summary = "The MSR and the RDPMC index behind the last counter's read counter 0",
	.hypervisor = KVM,
	.needs = HAS_COUNTERS,
	.on.before_access = lead_to_first,
};

static void ignore_fast_bit(struct fault_state *self, struct access *access)
{
	(void)self;
	if (access->rdpmc && access->address == RDPMC_FAST)
		decoded(access, REG_COUNT, 0);
}

FAULT(rdpmc_ignores_fast_bit) = {
	.name = "rdpmc-ignores-fast-bit",
	.summary =
		"RDPMC with bit 31 neither faults nor reads 32 bits, but reads the whole counter",
	.hypervisor = KVM,
	.needs = HAS_COUNTERS,
	.on.before_access = ignore_fast_bit,
};

static void rewire(struct pmu *pmu, unsigned index, enum event event)
{
	pmu->core.at[index].event = event;
	counters_reprogram(pmu);
}

#define MISWIRED(id, index, event, its_name, its_summary) \
	static void id##_access(struct fault_state *self, struct access *access) \
	{ \
		if (access->reg == REG_FIXED_CONTROL) \
			rewire(self->pmu, index, event); \
	} \
	FAULT(id) = {.name = (its_name), \
		     .summary = (its_summary), \
		     .hypervisor = KVM, \
		     .needs = HAS_INTEL | HAS_FIXED, \
		     .on.after_access = id##_access}

MISWIRED(fixed1_counts_reference, FIRST_FIXED + 1, EVENT_TICKS, "fixed1-counts-reference",
	 "Fixed counter 1 counts reference cycles");
MISWIRED(fixed2_counts_bus, THIRD_FIXED, EVENT_BUS_CYCLES, "fixed2-counts-bus-cycles",
	 "Fixed counter 2 counts bus cycles");
MISWIRED(fixed2_counts_core, THIRD_FIXED, EVENT_CYCLES, "fixed2-counts-core-cycles",
	 "Fixed counter 2 counts core cycles");
MISWIRED(fixed2_counts_instructions, THIRD_FIXED, EVENT_INSTRUCTIONS, "fixed2-counts-instructions",
	 "Fixed counter 2 counts instructions");

static void count_all_branches(struct fault_state *self, struct access *access)
{
	if (access->reg == REG_SELECT &&
	    self->pmu->core.at[access->index].event == EVENT_BRANCH_MISSES)
		rewire(self->pmu, access->index, EVENT_BRANCHES);
}

FAULT(misses_count_all_branches) = {
	.name = "misses-count-all-branches",
	.summary = "The event of mispredicted branches counts every branch",
	.needs = HAS_COUNTERS,
	.on.after_access = count_all_branches,
};

static void count_in_other_ring(struct fault_state *self, enum trapped kind, struct work *work)
{
	struct pmu *pmu = self->pmu;

	(void)work;
	for_each_bit(index, kind == TRAPPED_CPUID
				    ? ~pmu->core.running[pmu->user] & pmu->core.running[!pmu->user]
				    : 0)
		if (pmu->core.at[index].event == EVENT_INSTRUCTIONS)
			counter_add(pmu, index, 1);
}

FAULT(emulated_in_any_ring) = {
	.name = "emulated-in-any-ring",
	.summary = "A CPUID counts as an instruction whatever ring the counter selects",
	.hypervisor = KVM,
	.needs = HAS_COUNTERS,
	.on.trapped = count_in_other_ring,
};

static void count_as_branch(struct fault_state *self, enum trapped kind, struct work *work)
{
	(void)self, (void)kind;
	work->of[EVENT_BRANCHES]++;
}

FAULT(emulated_as_branch) = {
	.name = "emulated-as-branch",
	.summary = "Each CPUID, MSR or I/O instruction counts as a branch too",
	.hypervisor = KVM,
	.needs = HAS_INTEL | HAS_COUNTERS,
	.on.trapped = count_as_branch,
};

static void flag_only_with_int(struct fault_state *self, struct overflow *overflow)
{
	(void)self;
	overflow->sets_status &= overflow->interrupts;
}

FAULT(status_needs_int) = {
	.name = "status-needs-int",
	.summary = "An overflow sets its bit in IA32_PERF_GLOBAL_STATUS only if it interrupts",
	.hypervisor = KVM,
	.needs = HAS_INTEL | HAS_GLOBAL,
	.on.overflow = flag_only_with_int,
};
