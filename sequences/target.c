#include "sequences/target.h"

#define CLASSIC_SELECTS 10
/* DEBUGCTL's other bits are kept from steps, since some trace branches into memory or by a trap. */
#define HARMLESS_DEBUGCTL \
	(DEBUGCTL_LBR | DEBUGCTL_FREEZE_LBRS_ON_PMI | DEBUGCTL_FREEZE_ON_PMI | \
	 DEBUGCTL_FREEZE_WHILE_SMM)

enum promise {
	WITH_ITS_COUNTER,
	WITH_FULL_WIDTH,
	WITH_ALIASES,
	WITH_GLOBAL,
	WITH_STATUS_SET,
	WITH_IN_USE,
	WITH_PEBS,
	ALWAYS,
	NEVER,
};

/* A row of like registers, of which the first belongs to the counter `first`. */
struct row {
	uint32_t msr;
	uint8_t length, stride, first;
	enum register_kind kind;
	enum promise promise;
};

#define SINGLE(msr) msr, 1, 1, NO_COUNTER

static const struct row intel_rows[] = {
	{IA32_PERFEVTSEL(0), CLASSIC_SELECTS, 1, 0, REGISTER_SELECT, WITH_ITS_COUNTER},
	{IA32_PMC(0), CLASSIC_SELECTS, 1, 0, REGISTER_NARROW_COUNT, WITH_ITS_COUNTER},
	{IA32_A_PMC(0), CLASSIC_SELECTS, 1, 0, REGISTER_COUNT, WITH_FULL_WIDTH},
	{IA32_FIXED_CTR(0), MAX_FIXED - 1, 1, FIRST_FIXED, REGISTER_COUNT, WITH_ITS_COUNTER},
	{SINGLE(IA32_FIXED_CTR_CTRL), REGISTER_FIXED_CONTROL, WITH_GLOBAL},
	{SINGLE(IA32_PERF_GLOBAL_CTRL), REGISTER_GLOBAL_CONTROL, WITH_GLOBAL},
	{SINGLE(IA32_PERF_GLOBAL_STATUS), REGISTER_STATUS, WITH_GLOBAL},
	{SINGLE(IA32_PERF_GLOBAL_STATUS_RESET), REGISTER_STATUS_RESET, WITH_GLOBAL},
	{SINGLE(IA32_PERF_GLOBAL_STATUS_SET), REGISTER_STATUS_SET, WITH_STATUS_SET},
	{SINGLE(IA32_PERF_GLOBAL_INUSE), REGISTER_IN_USE, WITH_IN_USE},
	{IA32_PMC_GP_CFG_A(0), FIRST_FIXED, 4, 0, REGISTER_SELECT, WITH_ALIASES},
	{IA32_PMC_GP_CTR(0), FIRST_FIXED, 4, 0, REGISTER_COUNT, WITH_ALIASES},
	{IA32_PMC_FX_CTR(0), MAX_FIXED - 1, 4, FIRST_FIXED, REGISTER_COUNT, WITH_ALIASES},
	{SINGLE(IA32_DEBUGCTL), REGISTER_DEBUGCTL, ALWAYS},
	{SINGLE(IA32_PEBS_ENABLE), REGISTER_PEBS_ENABLE, WITH_PEBS},
	{SINGLE(IA32_PERF_CAPABILITIES), REGISTER_UNLISTED, NEVER},
	{0},
};

static const struct row amd_rows[] = {
	{AMD_PERF_CTL(0), AMD_CORE_COUNTERS, 2, 0, REGISTER_SELECT, WITH_ALIASES},
	{AMD_PERF_CTR(0), AMD_CORE_COUNTERS, 2, 0, REGISTER_COUNT, WITH_ALIASES},
	{AMD_PERF_LEGACY_CTL(0), AMD_LEGACY_COUNTERS, 1, 0, REGISTER_SELECT, ALWAYS},
	{AMD_PERF_LEGACY_CTR(0), AMD_LEGACY_COUNTERS, 1, 0, REGISTER_COUNT, ALWAYS},
	{SINGLE(AMD_PERF_GLOBAL_CTL), REGISTER_GLOBAL_CONTROL, WITH_GLOBAL},
	{SINGLE(AMD_PERF_GLOBAL_STATUS), REGISTER_STATUS, WITH_GLOBAL},
	{SINGLE(AMD_PERF_GLOBAL_STATUS_CLR), REGISTER_STATUS_RESET, WITH_GLOBAL},
	{SINGLE(AMD_PERF_GLOBAL_STATUS_SET), REGISTER_STATUS_SET, WITH_STATUS_SET},
	{SINGLE(IA32_DEBUGCTL), REGISTER_UNLISTED, NEVER},
	{0},
};

static const struct row *rows_of(const struct target *target)
{
	return target->pmu->cpu.vendor == VENDOR_AMD ? amd_rows : intel_rows;
}

static bool is_promised(const struct target *target, const struct row *row, unsigned counter)
{
	const struct capabilities *caps = &target->pmu->caps;
	/* Linux reaches any counter beyond the classic ones only at its address of version 6. */
	bool is_classic = counter < CLASSIC_GENERAL_COUNTERS ||
			  (is_fixed(counter) && counter < FIRST_FIXED + CLASSIC_FIXED_COUNTERS);

	if (counter != NO_COUNTER && !(caps->counters & BIT(counter)))
		return false;
	switch (row->promise) {
	case WITH_ITS_COUNTER:
		return is_classic || !caps->has_counter_aliases;
	case WITH_FULL_WIDTH:
		return caps->full_width_writes && (is_classic || !caps->has_counter_aliases);
	case WITH_ALIASES:
		return caps->has_counter_aliases;
	case WITH_GLOBAL:
		return caps->global.control;
	case WITH_STATUS_SET:
		return caps->global.status_set;
	case WITH_IN_USE:
		return caps->global.in_use;
	case WITH_PEBS:
		return target->has_pebs;
	default:
		return row->promise == ALWAYS;
	}
}

struct pmu_register register_at(const struct target *target, uint32_t msr)
{
	for (const struct row *row = rows_of(target); row->msr; row++) {
		uint32_t offset = msr - row->msr;

		if (offset >= (uint32_t)row->length * row->stride || offset % row->stride)
			continue;

		unsigned counter = row->first + offset / row->stride;

		return (struct pmu_register){
			is_promised(target, row, counter) ? row->kind : REGISTER_UNLISTED, counter};
	}
	return (struct pmu_register){REGISTER_FOREIGN, NO_COUNTER};
}

unsigned addresses_of(const struct target *target, struct pmu_register wanted,
		      uint32_t msrs[MAX_ADDRESSES])
{
	unsigned found = 0;

	for (const struct row *row = rows_of(target); row->msr; row++) {
		unsigned place = wanted.counter - row->first;

		if (row->kind == wanted.kind && place < row->length &&
		    is_promised(target, row, wanted.counter))
			msrs[found++] = row->msr + place * row->stride;
	}
	return found;
}

uint64_t width_mask(const struct target *target, unsigned counter)
{
	const struct capabilities *caps = &target->pmu->caps;

	return MASK(is_fixed(counter) ? caps->fixed_width : caps->general_width);
}

uint64_t value_written(const struct target *target, const struct step *step)
{
	if (!step->is_negative)
		return step->value;
	return -step->value & width_mask(target, register_at(target, step->number).counter);
}

static const char *why_no_access(const struct target *target, const struct step *step)
{
	if (register_at(target, step->number).kind == REGISTER_FOREIGN)
		return "that is no register of this vendor's core PMU";
	if (step->kind == STEP_RDMSR)
		return NULL;
	if (step->number == IA32_DEBUGCTL && value_written(target, step) & ~HARMLESS_DEBUGCTL)
		return "only bits 0, 11, 12 and 14 of IA32_DEBUGCTL are safe to set";
	if (step->number == IA32_PEBS_ENABLE && !target->has_pebs)
		return "this machine has no PEBS";
	return NULL;
}

static const char *why_not(const struct target targets[STEP_CPUS], unsigned cpu,
			   const struct step *step)
{
	const struct target *target = &targets[cpu];

	switch (step->kind) {
	case STEP_WRMSR:
	case STEP_RDMSR:
		return why_no_access(target, step);
	case STEP_CPU:
		return targets[step->number].pmu ? NULL : "this machine has one CPU";
	case STEP_INIT:
		return cpu ? NULL : "INIT is for CPU 1, since CPU 0 has to send it";
	case STEP_PAUSE:
	case STEP_MIGRATE:
		return cpu ? "that step is for CPU 0" : NULL;
	case STEP_LBR:
		return target->has_lbr ? NULL : "this machine has no LBR with a filter";
	case STEP_PEBS:
		return target->has_pebs ? NULL : "this machine has no PEBS";
	default:
		return NULL;
	}
}

const char *why_unfit(const struct target targets[STEP_CPUS], const struct sequence *sequence,
		      unsigned *at)
{
	unsigned cpu = 0;

	for (*at = 0; *at < sequence->count; ++*at) {
		const struct step *step = &sequence->steps[*at];
		const char *reason = why_not(targets, cpu, step);

		if (reason)
			return reason;
		cpu = step->kind == STEP_CPU ? step->number : cpu;
	}
	return NULL;
}
