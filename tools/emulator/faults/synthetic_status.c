/* Plain faults of the global registers, which no known machine has. */
#include "tools/emulator/model/pmu.h"

static void ignore_global_control(struct fault_state *self, struct gate *gate)
{
	gate->globally_enabled |= gate->index == fault_last_counter(self);
}

FAULT(global_ctrl_ignored) = {
	.name = "global-ctrl-ignored",
	.summary = "The last general counter ignores the global control register",
	.needs = HAS_GLOBAL,
	.on.gate = ignore_global_control,
};

static void leave_status_clear(struct fault_state *self, struct overflow *overflow)
{
	overflow->sets_status &= overflow->index != fault_last_counter(self);
}

FAULT(status_not_set) = {
	.name = "status-not-set",
	.summary = "The last general counter's overflow sets no status bit",
	.needs = HAS_GLOBAL,
	.on.overflow = leave_status_clear,
};

static void leave_status_set(struct fault_state *self, struct access *access)
{
	if (access->reg == REG_STATUS_CLEAR)
		access->value &= ~BIT(fault_last_counter(self));
}

FAULT(status_not_cleared) = {
	.name = "status-not-cleared",
	.summary = "The last general counter's status bit cannot be cleared",
	.needs = HAS_GLOBAL,
	.on.before_access = leave_status_set,
};

static void ignore_status_set(struct fault_state *self, struct access *access)
{
	(void)self;
	if (access->reg == REG_STATUS_SET)
		access->value = 0;
}

FAULT(status_set_ignored) = {
	.name = "status-set-ignored",
	.summary = "The register that sets status bits does nothing",
	.needs = HAS_STATUS_SET,
	.on.before_access = ignore_status_set,
};

static void hide_use(struct fault_state *self, struct access *access)
{
	(void)self;
	if (access->reg == REG_INUSE)
		access->value = 0;
}

FAULT(inuse_reads_zero) = {
	.name = "inuse-reads-zero",
	.summary = "IA32_PERF_GLOBAL_INUSE always reads 0",
	.needs = HAS_INUSE,
	.on.after_access = hide_use,
};
