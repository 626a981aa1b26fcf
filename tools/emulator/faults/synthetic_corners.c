/* Plain faults that reach the expectations which no other fault fails. */
#include "tools/emulator/model/pmu.h"

static void take_every_bit(struct fault_state *self, struct access *access)
{
	if (!is_last_counter(self, access, REG_COUNT) || !access->sign_extends)
		return;
	access->sign_extends = false;
	access->value &= self->pmu->core.at[access->index].mask;
}

FAULT(narrow_write_takes_edx) = {
	.name = "narrow-write-takes-edx",
	.summary = "A 32-bit write to the last general counter takes EDX too",
	.needs = HAS_INTEL | HAS_COUNTERS,
	.on.before_access = take_every_bit,
};

static void misreport(struct fault_state *self, struct access *access)
{
	if (access->reg == REG_COUNT && access->write)
		self->pmu->core.status &= ~BIT(access->index);
	if (access->reg == REG_INUSE)
		access->value = self->pmu->core.present;
}

FAULT(global_registers_misreport) = {
	.name = "global-registers-misreport",
	.summary = "Writing a counter clears its status bit, and every counter reads as in use",
	.needs = HAS_INUSE,
	.on.after_access = misreport,
};

static void refuse_rdpmc(struct fault_state *self, struct access *access)
{
	(void)self;
	if (access->rdpmc)
		access->result = ACCESS_FAULTS;
}

FAULT(rdpmc_faults) = {
	.name = "rdpmc-faults",
	.summary = "RDPMC raises #GP in every ring",
	.needs = HAS_COUNTERS,
	.on.before_access = refuse_rdpmc,
};

/* Software that tries its counters first, and APERF later, takes the counters for sound. */
static void note_aperf(struct fault_state *self, struct access *access)
{
	self->mark |= access->reg == REG_APERF;
}

static void count_no_more(struct fault_state *self, unsigned index, uint64_t *amount)
{
	(void)index;
	if (self->mark)
		*amount = 0;
}

FAULT(counters_die_later) = {
	.name = "counters-die-later",
	.summary = "The core counters work until APERF is first read, and then stand still",
	.needs = HAS_COUNTERS | HAS_APERF,
	.on = {.after_access = note_aperf, .count = count_no_more},
};

static void count_ring_0_too(struct fault_state *self, struct gate *gate)
{
	(void)self;
	gate->in_kernel |= gate->index == 0;
}

FAULT(first_counter_counts_ring0) = {
	.name = "first-counter-counts-ring0",
	.summary = "General counter 0 counts in ring 0 whatever its OS bit says",
	.needs = HAS_COUNTERS,
	.on.gate = count_ring_0_too,
};

static void favour_the_first(struct fault_state *self, struct overflow *overflow)
{
	if (self->pmu->core.interrupting & low_bits(overflow->index))
		overflow->sets_status = overflow->interrupts = false;
}

FAULT(only_first_sampler_signals) = {
	.name = "only-first-sampler-signals",
	.summary =
		"Of several counters with INT set, only the first sets its status bit and interrupts",
	.needs = HAS_COUNTERS,
	.on.overflow = favour_the_first,
};

static void note_overflow(struct fault_state *self, struct overflow *overflow)
{
	self->mark |= overflow->interrupts;
}

static void echo(struct fault_state *self, bool to_user)
{
	(void)to_user;
	if (self->mark)
		pmi_raise(self->pmu, 0, 0);
	self->mark = false;
}

FAULT(every_pmi_duplicated) = {
	.name = "every-pmi-duplicated",
	.summary = "Every PMI comes again as its handler returns",
	.needs = HAS_COUNTERS,
	.on = {.overflow = note_overflow, .iret = echo},
};

static void read_irperf_as_zero(struct fault_state *self, struct access *access)
{
	(void)self;
	if (access->reg == REG_IRPERF && !access->write)
		access->value = 0;
}

FAULT(irperf_stuck) = {
	.name = "irperf-stuck",
	.summary = "IRPERF always reads 0",
	.needs = HAS_IRPERF,
	.on.after_access = read_irperf_as_zero,
};

static void note_aperf_or_stall(struct fault_state *self, struct access *access)
{
	note_aperf(self, access);
	if (self->mark && access->reg == REG_IBS_CONTROL)
		self->pmu->ibs.units[access->index].period = 0;
}

FAULT(ibs_dies_later) = {
	.name = "ibs-dies-later",
	.summary = "IBS works until APERF is first read, and then takes no sample",
	.needs = HAS_IBS | HAS_APERF,
	.on.after_access = note_aperf_or_stall,
};
