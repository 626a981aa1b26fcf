/* A CPU on which steps run: what it has, and what its MSRs are. */
#pragma once

#include "pmu/pebs.h"
#include "sequences/steps.h"

struct target {
	const struct pmu *pmu; /* This is NULL if the machine has no such CPU. */
	/*
	 * The instructions by which a PMI or a status bit may follow its overflow. With 0 the
	 * machine is taken to be exact in everything else too, as only an emulated one is.
	 */
	uint64_t slack;
	bool has_pebs, has_lbr;
	struct pebs_event pebs;
	bool can_force; /* KVM emulates an instruction that has its prefix for tests. */
};

enum register_kind {
	REGISTER_FOREIGN, /* No step may touch the register. */
	/* The register is of this vendor's PMU, but CPUID does not promise it. */
	REGISTER_UNLISTED,
	REGISTER_SELECT,
	REGISTER_COUNT,
	REGISTER_NARROW_COUNT, /* A write takes 32 bits, and extends their sign. */
	REGISTER_FIXED_CONTROL,
	REGISTER_GLOBAL_CONTROL,
	REGISTER_STATUS,
	REGISTER_STATUS_RESET,
	REGISTER_STATUS_SET,
	REGISTER_IN_USE,
	REGISTER_DEBUGCTL,
	REGISTER_PEBS_ENABLE,
	REGISTER_KINDS,
};

struct pmu_register {
	enum register_kind kind;
	unsigned counter; /* This is NO_COUNTER unless the register is one counter's own. */
};

struct pmu_register register_at(const struct target *target, uint32_t msr);

/* addresses_of() stores the MSRs at which this CPU has a register, and returns how many. */
#define MAX_ADDRESSES 2
unsigned addresses_of(const struct target *target, struct pmu_register wanted,
		      uint32_t msrs[MAX_ADDRESSES]);

uint64_t width_mask(const struct target *target, unsigned counter);
/* What a step writes: a negative count is cut to the counter's width. */
uint64_t value_written(const struct target *target, const struct step *step);

/* Returns why a sequence cannot run on these CPUs, with the step's index in `at`, or NULL. */
const char *why_unfit(const struct target targets[STEP_CPUS], const struct sequence *sequence,
		      unsigned *at);
