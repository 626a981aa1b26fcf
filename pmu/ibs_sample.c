#include "pmu/ibs_sample.h"

#include "pmu/cpuid_bits.h"
#include "pmu/pmu.h"

#define SOURCE_NOT_TOLD 0
#define SOURCE_DRAM	3

static unsigned data_source(const struct ibs_op_registers *registers)
{
	uint64_t high = this_pmu()->caps.ibs & IBS_CAP_ZEN4 ? bits(registers->data2, 7, 6) : 0;

	if (!(registers->data3 & IBS_DATA3_LOAD) || !(registers->data3 & IBS_DATA3_DC_MISS))
		return SOURCE_NOT_TOLD;
	if (erratum(ERRATUM_IBS_DATA_SOURCE) &&
	    registers->data3 & (IBS_DATA3_NO_MAB_ALLOC | IBS_DATA3_SW_PREFETCH))
		return SOURCE_NOT_TOLD;
	return high << 3 | bits(registers->data2, 2, 0);
}

struct precise_sample ibs_op_sample(const struct ibs_op_registers *registers)
{
	bool may_be_invalid = this_pmu()->caps.ibs & IBS_CAP_RIP_INVALID;
	unsigned source = data_source(registers);

	return (struct precise_sample){
		.has_address = !(may_be_invalid && registers->data & IBS_DATA_RIP_INVALID),
		.address = registers->rip,
		.has_kind = true,
		.load = registers->data3 & IBS_DATA3_LOAD,
		.store = registers->data3 & IBS_DATA3_STORE,
		.branch = registers->data & IBS_DATA_BRANCH,
		.taken = registers->data & IBS_DATA_TAKEN,
		.has_data_address = registers->data3 & IBS_DATA3_LINEAR_VALID,
		.data_address = registers->dc_linad,
		.has_physical = registers->data3 & IBS_DATA3_PHYS_VALID,
		.physical = bits(registers->dc_physad, 51, 0),
		.width = BIT(bits(registers->data3, 25, 22)) / 2,
		.has_miss = registers->data3 & (IBS_DATA3_LOAD | IBS_DATA3_STORE),
		.missed = registers->data3 & IBS_DATA3_DC_MISS,
		.miss_cycles = bits(registers->data3, 47, 32),
		.has_source = source != SOURCE_NOT_TOLD,
		.from_dram = source == SOURCE_DRAM,
		/* To perf, 0 means that there is no target. */
		.has_target = registers->br_target && !erratum(ERRATUM_IBS_BRANCH_TARGET),
		.target = registers->br_target,
	};
}

static unsigned page_kib(uint64_t control)
{
	static const unsigned usual[] = {4, 2 << 10, 1 << 20, 0};
	static const unsigned by_erratum[] = {4, 16, 2 << 10, 1 << 20};

	return (erratum(ERRATUM_IBS_PAGE_SIZES) ? by_erratum : usual)[bits(control, 54, 53)];
}

struct precise_sample ibs_fetch_sample(uint64_t control, uint64_t linad, uint64_t physad)
{
	bool is_translated = control & IBS_FETCH_PHYS_VALID;

	return (struct precise_sample){
		.has_address = true,
		.address = linad,
		.has_physical = is_translated,
		.physical = bits(physad, 51, 0),
		.page_kib = is_translated ? page_kib(control) : 0,
		.has_miss = !erratum(ERRATUM_IBS_FETCH_MISS),
		.missed = control & IBS_FETCH_IC_MISS,
	};
}

uint64_t ibs_mode_bits(enum unit_kind unit, const struct precise_sampling *sampling)
{
	if (unit == UNIT_IBS_OP)
		return (sampling->by_ops ? IBS_OP_CNT_CTL : 0) |
		       (sampling->only_l3_misses ? IBS_OP_L3_MISS_ONLY : 0);
	return (sampling->randomised ? IBS_FETCH_RAND_EN : 0) |
	       (sampling->only_l3_misses ? IBS_FETCH_L3_MISS_ONLY : 0);
}
