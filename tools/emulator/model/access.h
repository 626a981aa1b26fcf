/* One RDMSR, WRMSR or RDPMC, decoded so that a fault need not know either vendor's addresses. */
#pragma once

#include "tools/emulator/bits.h"

enum pmu_register {
	REG_NONE,
	/* The core PMU. */
	REG_COUNT,
	REG_SELECT,
	REG_FIXED_CONTROL,
	REG_GLOBAL_CONTROL,
	REG_STATUS,
	REG_STATUS_CLEAR,
	REG_STATUS_SET,
	REG_INUSE,
	/* These are the core PMU's neighbours. */
	REG_CAPABILITIES,
	REG_METRICS,
	REG_DEBUGCTL,
	REG_OFFCORE,
	REG_SMI_COUNT,
	REG_TSX_FORCE_ABORT,
	REG_HWCR,
	REG_LS_CFG,
	/* These are PEBS's and LBR's. For LBR, `index` is the entry or the control. */
	REG_PEBS,
	REG_LBR_CONTROL,
	REG_LBR_FROM,
	REG_LBR_TO,
	REG_LBR_INFO,
	/* IBS; `index` is the unit, or the data register. */
	REG_IBS_CONTROL,
	REG_IBS_DATA,
	REG_IBS_LVT_OFFSET,
	/* The uncore; `index` is the counter's control (even) or count (odd). */
	REG_DF,
	REG_L3,
	REG_UMC,
	REG_IOMMU,
	/* Free-running counters and power management. */
	REG_MPERF,
	REG_APERF,
	REG_IRPERF,
	REG_ENERGY_UNIT,
	REG_ENERGY,
	REG_CSTATE_BASE,
	REG_CSTATE_CONFIG,
	REG_CSTATE_POLICY,
};

enum access_result {
	ACCESS_OPEN, /* No unit or fault has answered yet. */
	ACCESS_DONE,
	ACCESS_FAULTS, /* The access raises #GP. */
};

struct access {
	uint32_t address; /* ECX */
	bool write, rdpmc;
	bool unprivileged; /* CR4.PCE forbids this RDPMC. */
	bool sign_extends; /* The MSR is one of Intel's that take 32 bits and extend the sign. */
	bool alias;	   /* The MSR is the newer of the register's two addresses. */
	enum pmu_register reg;
	unsigned index; /* A core counter's index is its bit in the status register. */
	enum access_result result;
	uint64_t value;
	uint64_t refused; /* These bits of the value made the write fault. */
};

static inline bool is_core_register(const struct access *access)
{
	return access->reg >= REG_COUNT && access->reg <= REG_INUSE;
}

static inline bool decoded(struct access *access, enum pmu_register reg, unsigned index)
{
	access->reg = reg;
	access->index = index;
	return true;
}

/* Accesses a register that holds `bits`, and faults on a write to any other bit. */
static inline void access_strictly(struct access *access, uint64_t *reg, uint64_t bits)
{
	access->refused = access->write ? access->value & ~bits : 0;
	if (!access->write)
		access->value = *reg;
	else if (access->refused)
		access->result = ACCESS_FAULTS;
	else
		*reg = access->value;
}

/* Accesses a register that holds `bits`, and drops any other bit that is written. */
static inline void access_leniently(struct access *access, uint64_t *reg, uint64_t bits)
{
	if (access->write)
		*reg = access->value & bits;
	else
		access->value = *reg;
}

static inline void access_read_only(struct access *access, uint64_t value)
{
	if (access->write)
		access->result = ACCESS_FAULTS;
	else
		access->value = value;
}
