/* Counts of instructions and branches that differ from what retired. */
#include "tools/emulator/model/pmu.h"

#define LOCKS_BETWEEN_ROLLBACKS 64
#define ROLLBACK_INSTRUCTIONS	3
#define CLEARWATER_FOREST	0xdd

static void add_phantoms(struct pmu *pmu, bool user, uint64_t instructions, uint64_t branches)
{
	counters_add_event(pmu, user, EVENT_INSTRUCTIONS, instructions);
	counters_add_event(pmu, user, EVENT_BRANCHES, branches);
}

static void count_interrupt(struct fault_state *self, bool from_user)
{
	if (from_user)
		add_phantoms(self->pmu, true, 1, 1);
}

FAULT(interrupt_adds_one_instruction) = {
	.name = "interrupt-adds-one-instruction",
	.summary = "Each interrupt taken from ring 3 adds an instruction and a branch there",
	.needs = HAS_COUNTERS,
	.typical = on_any_cpu,
	.on.interrupt = count_interrupt,
};

static void count_iret_twice(struct fault_state *self, bool to_user)
{
	(void)to_user;
	add_phantoms(self->pmu, false, 1, self->pmu->spec.model != CLEARWATER_FOREST);
}

/* A VM exit and the entry after it are far transfers too. No document says how much each adds. */
static void count_vm_transitions(struct fault_state *self, enum trapped kind, struct work *work)
{
	uint64_t extra = has(&self->pmu->spec, HAS_HYPERVISOR) ? fault_random(self, 2, 4) : 0;

	(void)kind;
	work->of[EVENT_INSTRUCTIONS] += extra;
	work->of[EVENT_BRANCHES] += self->pmu->spec.model != CLEARWATER_FOREST ? extra : 0;
}

/* On the models for which the overcount is a listed erratum, it is there only if injected. */
static bool on_unlisted_atom(const struct pmu_spec *spec)
{
	static const uint8_t listed[] = {0x4d, 0x5f, 0x86, 0xaf, CLEARWATER_FOREST, 0};

	return has(spec, HAS_ATOM) && !is_intel_model(spec, listed);
}

FAULT(atom_far_transfer_overcount) = {
	.name = "atom-far-transfer-overcount",
	.summary =
		"Each IRET counts as one more instruction and branch, and a guest's VM exit as 2 to 4",
	.needs = HAS_INTEL | HAS_COUNTERS,
	.typical = on_unlisted_atom,
	.on = {.iret = count_iret_twice, .trapped = count_vm_transitions},
};

/*
 * These are errata MTL013, ARL011 and SRF7. Intel's event lists apply them to conditional branches
 * too, which nothing else disturbs. No source says which ring gains, so here it is the ring that
 * hurts the checks.
 */
static void count_iret_as_conditional(struct fault_state *self, bool to_user)
{
	counters_add_event(self->pmu, to_user, EVENT_BRANCHES, 1);
	counters_add_event(self->pmu, to_user, EVENT_CONDITIONALS, 1);
}

static void count_vm_transitions_as_conditionals(struct fault_state *self, enum trapped kind,
						 struct work *work)
{
	uint64_t exit_and_entry = has(&self->pmu->spec, HAS_HYPERVISOR) ? 2 : 0;

	(void)kind;
	work->of[EVENT_BRANCHES] += exit_and_entry;
	work->of[EVENT_CONDITIONALS] += exit_and_entry;
}

static bool on_crestmont(const struct pmu_spec *spec)
{
	return has(spec, HAS_CRESTMONT);
}

FAULT(crestmont_branches_overcount) = {
	.name = "crestmont-branches-overcount",
	.summary = "Each IRET, VM exit and VM entry counts as one more conditional branch",
	.needs = HAS_INTEL | HAS_COUNTERS,
	.typical = on_crestmont,
	.on = {.iret = count_iret_as_conditional, .trapped = count_vm_transitions_as_conditionals},
};

/* These are errata MTL012, ARL010 and SRF6. Intel's lists apply them to calls and all branches. */
static void miss_calls_to_next(struct fault_state *self)
{
	self->pmu->core.misses_calls_to_next = true;
}

FAULT(crestmont_calls_undercount) = {
	.name = "crestmont-calls-undercount",
	.summary = "A call to the very next instruction does not count as a branch",
	.needs = HAS_INTEL | HAS_COUNTERS,
	.typical = on_crestmont,
	.on.reset = miss_calls_to_next,
};

/* Vince Weaver's results for Core 2 have one branch too many for each CPUID. */
static void count_cpuid_as_branch(struct fault_state *self, enum trapped kind, struct work *work)
{
	(void)self;
	work->of[EVENT_BRANCHES] += kind == TRAPPED_CPUID;
}

static bool on_core2(const struct pmu_spec *spec)
{
	static const uint8_t core2s[] = {0x0f, 0x16, 0x17, 0x1d, 0};

	return is_intel_model(spec, core2s) && on_bare_metal(spec);
}

FAULT(core2_cpuid_is_a_branch) = {
	.needs = HAS_INTEL | HAS_COUNTERS,
	.typical = on_core2,
	.on.trapped = count_cpuid_as_branch,
};

static void enable_spec_lock_map(struct fault_state *self)
{
	self->pmu->core.ls_cfg &= ~LS_CFG_NO_SPEC_LOCK;
	self->size = fault_size(self, LOCKS_BETWEEN_ROLLBACKS);
}

/* Locked instructions are seen only while some event has the machine follow the branches. */
static void roll_back(struct fault_state *self, const struct work *work)
{
	if (!work->of[EVENT_LOCKED] || (self->pmu->core.ls_cfg & LS_CFG_NO_SPEC_LOCK))
		return;
	self->seen += work->of[EVENT_LOCKED];

	uint64_t rollbacks = self->seen / self->size;

	self->seen %= self->size;
	add_phantoms(self->pmu, self->pmu->user, rollbacks * ROLLBACK_INSTRUCTIONS, rollbacks);
}

FAULT(zen_speclockmap_overcount) = {
	.name = "zen-speclockmap-overcount",
	.summary =
		"SpecLockMap is on, and every 64th locked instruction leaves undone work in the counts",
	.needs = HAS_ZEN,
	.typical = on_any_cpu,
	.on = {.reset = enable_spec_lock_map, .retired = roll_back},
};

/* These are errata 990, 1291 and 1292. AMD says only that the overcount is rare. */
#define ERRATUM_INTERVAL     10000000
#define ERRATUM_INSTRUCTIONS 16

static void await_erratum(struct fault_state *self)
{
	fault_set_alarm(self, fault_random(self, 1, 2 * (uint64_t)ERRATUM_INTERVAL));
}

static void overcount_unprovoked(struct fault_state *self)
{
	uint64_t instructions = fault_random(self, 1, ERRATUM_INSTRUCTIONS);

	add_phantoms(self->pmu, self->pmu->user, instructions, 1);
	counters_add_event(self->pmu, self->pmu->user, EVENT_CONDITIONALS, 1);
	await_erratum(self);
}

static bool before_zen4(const struct pmu_spec *spec)
{
	return spec->family <= FAMILY_ZEN3 && !has(spec, HAS_GLOBAL);
}

FAULT(zen_overcount_errata) = {
	.needs = HAS_ZEN,
	.typical = before_zen4,
	.on = {.reset = await_erratum, .alarm = overcount_unprovoked},
};

/* Erratum HSW143. Intel gives the bound, and no rate. */
#define MOST_GAINED_AT_START 32
#define COUNTERS_OF_A_THREAD 4

static void gain_at_start(struct fault_state *self, struct access *access)
{
	const struct counters *core = &self->pmu->core;

	if (access->reg == REG_GLOBAL_CONTROL && access->write &&
	    access->value & ~core->global_control & BIT(FIRST_FIXED) &&
	    core->at[FIRST_FIXED].select & (SELECT_USR | SELECT_OS))
		counter_add(self->pmu, FIRST_FIXED, fault_random(self, 0, MOST_GAINED_AT_START));
}

/* The erratum shows only while the core's other thread runs too (Linux, hsw_limit_period()). */
static bool on_haswell_with_two_threads(const struct pmu_spec *spec)
{
	static const uint8_t haswells[] = {HASWELL_MODELS, 0};

	return is_intel_model(spec, haswells) && on_bare_metal(spec) && has(spec, HAS_SECOND_CPU) &&
	       count_bits(spec->general_mask) == COUNTERS_OF_A_THREAD;
}

FAULT(haswell_fixed0_gains_at_start) = {
	.name = "haswell-fixed0-gains-at-start",
	.summary =
		"Fixed counter 0 gains up to 32 instructions whenever the global control starts it",
	.needs = HAS_INTEL | HAS_FIXED,
	.typical = on_haswell_with_two_threads,
	.on.before_access = gain_at_start,
};
