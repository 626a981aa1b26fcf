/* Plain faults of IBS's modes and samples, which no known machine has. */
#include "tools/emulator/model/pmu.h"

#define SHORTEST_WORKING_PERIOD 0x100
#define CODE_ERROR		0x100000
#define DATA_ERROR		0x1000

static void stall_by_ops(struct fault_state *self, struct access *access)
{
	if (access->reg == REG_IBS_CONTROL && access->index == IBS_OP &&
	    (access->value & IBS_OP_CNT_CTL))
		self->pmu->ibs.units[IBS_OP].period = 0;
}

FAULT(ibs_op_no_samples_by_ops) = {
	.name = "ibs-op-no-samples-by-ops",
	.summary = "The op unit gives no samples while it counts ops",
	.needs = HAS_IBS,
	.on.after_access = stall_by_ops,
};

static void ignore_extension(struct fault_state *self, struct access *access)
{
	if (access->reg == REG_IBS_CONTROL)
		self->pmu->ibs.units[IBS_OP].period &= ~IBS_OP_MAX_HIGH;
}

FAULT(ibs_extended_period_ignored) = {
	.name = "ibs-extended-period-ignored",
	.summary = "The op unit ignores bits 26:20 of its period",
	.needs = HAS_IBS,
	.on.after_access = ignore_extension,
};

static void stall_if_short(struct fault_state *self, struct access *access)
{
	if (access->reg == REG_IBS_CONTROL &&
	    self->pmu->ibs.units[access->index].period < SHORTEST_WORKING_PERIOD)
		self->pmu->ibs.units[access->index].period = 0;
}

FAULT(ibs_short_period_stalls) = {
	.name = "ibs-short-period-stalls",
	.summary = "Neither IBS unit gives samples at periods below 0x100",
	.needs = HAS_IBS,
	.on.after_access = stall_if_short,
};

static void stall_if_random(struct fault_state *self, struct access *access)
{
	if (access->reg == REG_IBS_CONTROL && access->index == IBS_FETCH &&
	    (access->value & IBS_FETCH_RAND_EN))
		self->pmu->ibs.units[IBS_FETCH].period = 0;
}

FAULT(ibs_fetch_random_stalls) = {
	.name = "ibs-fetch-random-stalls",
	.summary = "The fetch unit gives no samples with randomisation on",
	.needs = HAS_IBS,
	.on.after_access = stall_if_random,
};

static void move_code_address(struct fault_state *self, struct ibs_sample *sample)
{
	(void)self;
	sample->op.rip += CODE_ERROR;
}

FAULT(ibs_wrong_address) = {
	.name = "ibs-wrong-address",
	.summary = "Sampled op and fetch addresses are 1 MiB too high",
	.needs = HAS_IBS,
	.on.ibs_sample = move_code_address,
};

static void confuse_flags(struct fault_state *self, struct ibs_sample *sample)
{
	bool loads = sample->op.loads;

	(void)self;
	sample->op.loads = sample->op.stores;
	sample->op.stores = loads;
	sample->op.taken = sample->op.branches && !sample->op.taken;
}

FAULT(ibs_wrong_op_flags) = {
	.name = "ibs-wrong-op-flags",
	.summary = "Op samples swap load with store, and taken with not taken",
	.needs = HAS_IBS,
	.on.ibs_sample = confuse_flags,
};

static void move_data_address(struct fault_state *self, struct ibs_sample *sample)
{
	(void)self;
	sample->op.data += DATA_ERROR;
}

FAULT(ibs_wrong_data_address) = {
	.name = "ibs-wrong-data-address",
	.summary = "Sampled data addresses are a page too high",
	.needs = HAS_IBS,
	.on.ibs_sample = move_data_address,
};
