/* Plain faults of the other units and of start-up, which no known machine has. */
#include "tools/emulator/model/pmu.h"

static void refuse_df(struct fault_state *self, struct access *access)
{
	(void)self;
	if (access->reg == REG_DF)
		access->result = ACCESS_FAULTS;
}

FAULT(df_faults) = {
	.name = "df-faults",
	.summary = "The data fabric's or northbridge's MSRs raise #GP",
	.needs = HAS_DF,
	.on.before_access = refuse_df,
};

static void refuse_energy(struct fault_state *self, struct access *access)
{
	(void)self;
	if (access->reg == REG_ENERGY || access->reg == REG_ENERGY_UNIT)
		access->result = ACCESS_FAULTS;
}

/* Only AMD promises RAPL in CPUID; on Intel a #GP just means that RAPL is absent. */
FAULT(rapl_faults) = {
	.name = "rapl-faults",
	.summary = "The energy MSRs that CPUID promises raise #GP",
	.needs = HAS_AMD | HAS_RAPL,
	.on.before_access = refuse_energy,
};

/* Every counter of the unit then holds the last value written to any of them. */
static void hold_count(struct fault_state *self, struct access *access, bool is_count)
{
	if (!is_count)
		return;
	access_leniently(access, &self->value, UINT64_MAX);
	access->result = ACCESS_DONE;
}

static void hold_l3(struct fault_state *self, struct access *access)
{
	hold_count(self, access, access->reg == REG_L3 && access->index % 2);
}

FAULT(l3_stuck) = {
	.name = "l3-stuck",
	.summary = "The last-level cache's counters do not count",
	.needs = HAS_L3,
	.on.before_access = hold_l3,
};

static void hold_umc(struct fault_state *self, struct access *access)
{
	hold_count(self, access, access->reg == REG_UMC && access->index % 2);
}

FAULT(umc_stuck) = {
	.name = "umc-stuck",
	.summary = "The memory controllers' counters do not count",
	.needs = HAS_UMC,
	.on.before_access = hold_umc,
};

static void hold_aperf(struct fault_state *self, struct access *access)
{
	hold_count(self, access, access->reg == REG_APERF);
}

FAULT(aperf_stuck) = {
	.name = "aperf-stuck",
	.summary = "APERF does not count",
	.needs = HAS_APERF,
	.on.before_access = hold_aperf,
};

static void ignore_if_last(struct fault_state *self, bool *ignored)
{
	*ignored |= self->pmu->cpu == self->pmu->board->last_cpu;
}

FAULT(cpu_does_not_start) = {
	.name = "cpu-does-not-start",
	.summary = "The last CPU ignores start-up IPIs",
	.needs = HAS_SECOND_CPU,
	.on.startup_ipi = ignore_if_last,
};
