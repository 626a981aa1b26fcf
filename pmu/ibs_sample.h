/* What IBS's data registers say, whether a handler read them or perf passed them on. */
#pragma once

#include "pmu/ibs_registers.h"
#include "pmu/units.h"

struct ibs_op_registers {
	uint64_t rip, data, data2, data3, dc_linad, dc_physad;
	uint64_t br_target; /* 0 where the register does not exist */
};

struct precise_sample ibs_op_sample(const struct ibs_op_registers *registers);
struct precise_sample ibs_fetch_sample(uint64_t control, uint64_t linad, uint64_t physad);

/* Returns the bits that a sampling sets in the unit's control register, apart from the period. */
uint64_t ibs_mode_bits(enum unit_kind unit, const struct precise_sampling *sampling);
