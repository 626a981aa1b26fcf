/* Plain faults of the counters' registers, which no known machine has. They show that checks can
 * fail. */
#include "tools/emulator/model/pmu.h"

#define MISSING_BITS	    8
#define LAST_LEGACY_COUNTER 3

static void refuse_last(struct fault_state *self, struct access *access)
{
	if (is_last_counter(self, access, REG_COUNT) || is_last_counter(self, access, REG_SELECT))
		access->result = ACCESS_FAULTS;
}

FAULT(last_counter_missing) = {
	.name = "last-counter-missing",
	.summary = "The last general counter's MSRs raise #GP",
	.needs = HAS_COUNTERS,
	.on.before_access = refuse_last,
};

static void refuse_enable(struct fault_state *self, struct access *access)
{
	(void)self;
	if (access->reg == REG_SELECT && access->write && access->value & SELECT_EN)
		access->result = ACCESS_FAULTS;
}

FAULT(enable_faults) = {
	.name = "enable-faults",
	.summary = "The general counters hold a value, but enabling one raises #GP",
	.hypervisor = KVM,
	.needs = HAS_COUNTERS,
	.on.before_access = refuse_enable,
};

static void refuse_last_enable(struct fault_state *self, struct access *access)
{
	if (is_last_counter(self, access, REG_SELECT))
		refuse_enable(self, access);
}

FAULT(last_enable_faults) = {
	.name = "last-enable-faults",
	.summary = "The last general counter holds a value, but enabling it raises #GP",
	.hypervisor = KVM,
	.needs = HAS_COUNTERS,
	.on.before_access = refuse_last_enable,
};

static void read_ones(struct fault_state *self, struct access *access)
{
	(void)self;
	if (access->reg != REG_COUNT || access->write)
		return;
	access->value = UINT32_MAX;
	access->result = ACCESS_DONE;
}

FAULT(counters_read_ones) = {
	.name = "counters-read-ones",
	.summary = "Every counter reads as 32 ones, whatever was written to it",
	.hypervisor = KVM,
	.needs = HAS_COUNTERS,
	.on.before_access = read_ones,
};

static void narrow_last(struct fault_state *self)
{
	self->pmu->core.at[fault_last_counter(self)].mask >>= MISSING_BITS;
}

static void drop_missing_bits(struct fault_state *self, struct access *access)
{
	if (is_last_counter(self, access, REG_COUNT))
		access->value &= self->pmu->core.at[access->index].mask;
}

FAULT(counter_too_narrow) = {
	.name = "counter-too-narrow",
	.summary = "The last general counter has 8 bits fewer than it should",
	.needs = HAS_COUNTERS,
	.on = {.reset = narrow_last, .before_access = drop_missing_bits},
};

static void extend_with_zeros(struct fault_state *self, struct access *access)
{
	if (!is_last_counter(self, access, REG_COUNT) || !access->sign_extends)
		return;
	access->sign_extends = false;
	access->value &= UINT32_MAX;
}

FAULT(no_sign_extension) = {
	.name = "no-sign-extension",
	.summary = "A 32-bit write to the last general counter is not sign-extended",
	.needs = HAS_INTEL | HAS_COUNTERS,
	.on.before_access = extend_with_zeros,
};

static void truncate_wide_write(struct fault_state *self, struct access *access)
{
	if (is_last_counter(self, access, REG_COUNT) && !access->sign_extends)
		access->value &= UINT32_MAX;
}

FAULT(full_width_write_truncated) = {
	.name = "full-width-write-truncated",
	.summary = "A full-width write to the last general counter keeps only 32 bits",
	.needs = HAS_COUNTERS | HAS_FULL_WIDTH,
	.on.before_access = truncate_wide_write,
};

static void split_old_address(struct fault_state *self, struct access *access)
{
	unsigned split =
		has(&self->pmu->spec, HAS_AMD) ? LAST_LEGACY_COUNTER : fault_last_counter(self);

	if (access->alias || access->rdpmc || access->index != split ||
	    (access->reg != REG_COUNT && access->reg != REG_SELECT))
		return;
	access_leniently(access, access->reg == REG_COUNT ? &self->value : &self->mark,
			 self->pmu->core.at[split].mask);
	access->result = ACCESS_DONE;
}

FAULT(counter_alias_split) = {
	.name = "counter-alias-split",
	.summary = "The older addresses of the last counter that has two lead to other registers",
	.needs = HAS_ALIASES,
	.on.before_access = split_old_address,
};

static void truncate_rdpmc(struct fault_state *self, struct access *access)
{
	(void)self;
	if (access->rdpmc)
		access->value &= UINT32_MAX;
}

FAULT(rdpmc_truncated) = {
	.name = "rdpmc-truncated",
	.summary = "RDPMC gives only 32 bits",
	.needs = HAS_COUNTERS,
	.on.after_access = truncate_rdpmc,
};

static void allow_rdpmc(struct fault_state *self, struct access *access)
{
	(void)self;
	access->unprivileged = false;
}

FAULT(rdpmc_ignores_pce) = {
	.name = "rdpmc-ignores-pce",
	.summary = "RDPMC works in ring 3 with CR4.PCE clear",
	.needs = HAS_COUNTERS,
	.on.before_access = allow_rdpmc,
};

static void zero_last(struct fault_state *self, struct access *access)
{
	if (access->write && access->reg == REG_COUNT && !access->index)
		self->pmu->core.at[fault_last_counter(self)].value = 0;
}

FAULT(counter_crosstalk) = {
	.name = "counter-crosstalk",
	.summary = "A write to counter 0 zeroes the last general counter",
	.needs = HAS_COUNTERS,
	.on.after_access = zero_last,
};

static uint64_t shared_count;

static void access_shared_count(struct fault_state *self, struct access *access)
{
	if (!is_last_counter(self, access, REG_COUNT))
		return;
	if (access->write)
		shared_count = self->pmu->core.at[access->index].value;
	else
		access->value = shared_count;
}

static void add_to_shared_count(struct fault_state *self, unsigned index, uint64_t *amount)
{
	struct counter *counter = &self->pmu->core.at[index];

	if (index != fault_last_counter(self))
		return;
	counter->value = shared_count;
	shared_count = (shared_count + *amount) & counter->mask;
}

FAULT(counters_shared_between_cpus) = {
	.name = "counters-shared-between-cpus",
	.summary = "The last general counter is one register for all CPUs",
	.needs = HAS_COUNTERS | HAS_SECOND_CPU,
	.on = {.after_access = access_shared_count, .count = add_to_shared_count},
};
