/* Intel's architectural PMU, versions 1 to 6 (SDM vol. 3, "Performance Monitoring"; vol. 4). */
#include "tools/emulator/model/pmu.h"

#define MSR_SMI_COUNT		      0x34
#define IA32_PMC0		      0xc1
#define MSR_TSX_FORCE_ABORT	      0x10f
#define IA32_PERFEVTSEL0	      0x186
#define MSR_OFFCORE_RSP_0	      0x1a6
#define MSR_OFFCORE_RSP_1	      0x1a7
#define IA32_DEBUGCTL		      0x1d9
#define IA32_FIXED_CTR0		      0x309
#define MSR_PERF_METRICS	      0x329
#define IA32_PERF_CAPABILITIES	      0x345
#define IA32_FIXED_CTR_CTRL	      0x38d
#define IA32_PERF_GLOBAL_STATUS	      0x38e
#define IA32_PERF_GLOBAL_CTRL	      0x38f
#define IA32_PERF_GLOBAL_STATUS_RESET 0x390
#define IA32_PERF_GLOBAL_STATUS_SET   0x391
#define IA32_PERF_GLOBAL_INUSE	      0x392
#define IA32_A_PMC0		      0x4c1
#define IA32_PMC_GP0_CTR	      0x1900
#define V6_STRIDE		      4 /* fixed counters follow the 32 general ones */

#define MAX_FIXED	 (MAX_COUNTERS - FIRST_FIXED)
#define RDPMC_FIXED	 BIT(30)
#define RDPMC_METRICS	 BIT(29)
#define FIXED_SLOTS	 BIT(3)
#define TOPDOWN_RETIRING 0x8000 /* Linux's code for the first of the metrics */

#define FIXED_OS	 BIT(0)
#define FIXED_USR	 BIT(1)
#define FIXED_ANY_THREAD BIT(2)
#define FIXED_PMI	 BIT(3)

#define CAPABILITY_PEBS_TRAP	 BIT(6)
#define CAPABILITY_PEBS_GPRS	 BIT(7)
#define CAPABILITY_PEBS_FORMAT	 BITS(11, 8)
#define CAPABILITY_SMM_FREEZE	 BIT(12)
#define CAPABILITY_FULL_WIDTH	 BIT(13)
#define CAPABILITY_PEBS_BASELINE BIT(14)
#define CAPABILITY_METRICS	 BIT(15)
#define DEBUGCTL_TRACING	 (BITS(1, 0) | BITS(11, 6))
#define STATUS_UNCORE		 BIT(61)
#define STATUS_COND_CHANGED	 BIT(63)
#define INUSE_PMI		 BIT(63)
#define TSX_FORCE_ABORT_BITS	 BITS(2, 0)

static bool counter_register(const struct pmu *pmu, struct access *access, enum pmu_register reg,
			     uint64_t index)
{
	return index < MAX_COUNTERS && (pmu->core.present & BIT(index)) &&
	       decoded(access, reg, index);
}

/* The big cores that count slots also break them down, in PERF_METRICS. */
static uint64_t metrics_bit(const struct pmu_spec *spec)
{
	return (spec->fixed_mask & FIXED_SLOTS) && !has(spec, HAS_HYPERVISOR) ? GLOBAL_METRICS : 0;
}

static bool decode_counter(const struct pmu *pmu, struct access *access)
{
	uint32_t msr = access->address;

	if (within(msr, IA32_PMC0, FIRST_FIXED)) {
		access->sign_extends = true;
		return counter_register(pmu, access, REG_COUNT, msr - IA32_PMC0);
	}
	if (within(msr, IA32_PERFEVTSEL0, FIRST_FIXED))
		return counter_register(pmu, access, REG_SELECT, msr - IA32_PERFEVTSEL0);
	if (within(msr, IA32_FIXED_CTR0, MAX_FIXED))
		return counter_register(pmu, access, REG_COUNT,
					FIRST_FIXED + msr - IA32_FIXED_CTR0);
	if (within(msr, IA32_A_PMC0, FIRST_FIXED) && has(&pmu->spec, HAS_FULL_WIDTH))
		return counter_register(pmu, access, REG_COUNT, msr - IA32_A_PMC0);
	if (msr < IA32_PMC_GP0_CTR || !has(&pmu->spec, HAS_ALIASES))
		return false;

	unsigned index = (msr - IA32_PMC_GP0_CTR) / V6_STRIDE, part = msr % V6_STRIDE;

	access->alias = true;
	if (part == 0)
		return counter_register(pmu, access, REG_COUNT, index);
	return part == 1 && index < FIRST_FIXED && counter_register(pmu, access, REG_SELECT, index);
}

bool intel_decode(const struct pmu *pmu, struct access *access)
{
	const struct pmu_spec *spec = &pmu->spec;

	if (access->address == (access->rdpmc ? RDPMC_METRICS : MSR_PERF_METRICS))
		return metrics_bit(spec) && decoded(access, REG_METRICS, 0);
	if (access->rdpmc) {
		uint32_t number = access->address & ~RDPMC_FIXED;

		return number < FIRST_FIXED &&
		       counter_register(pmu, access, REG_COUNT,
					number + (access->address & RDPMC_FIXED ? FIRST_FIXED : 0));
	}
	switch (access->address) {
	case IA32_FIXED_CTR_CTRL:
		return has(spec, HAS_GLOBAL) && decoded(access, REG_FIXED_CONTROL, 0);
	case IA32_PERF_GLOBAL_STATUS:
		return has(spec, HAS_GLOBAL) && decoded(access, REG_STATUS, 0);
	case IA32_PERF_GLOBAL_CTRL:
		return has(spec, HAS_GLOBAL) && decoded(access, REG_GLOBAL_CONTROL, 0);
	case IA32_PERF_GLOBAL_STATUS_RESET:
		return has(spec, HAS_GLOBAL) && decoded(access, REG_STATUS_CLEAR, 0);
	case IA32_PERF_GLOBAL_STATUS_SET:
		return has(spec, HAS_STATUS_SET) && decoded(access, REG_STATUS_SET, 0);
	case IA32_PERF_GLOBAL_INUSE:
		return has(spec, HAS_INUSE) && decoded(access, REG_INUSE, 0);
	case IA32_PERF_CAPABILITIES:
		return has(spec, HAS_CAPABILITIES) && decoded(access, REG_CAPABILITIES, 0);
	case IA32_DEBUGCTL:
		return decoded(access, REG_DEBUGCTL, 0);
	case MSR_OFFCORE_RSP_0 ... MSR_OFFCORE_RSP_1:
		return !has(spec, HAS_HYPERVISOR) &&
		       decoded(access, REG_OFFCORE, access->address - MSR_OFFCORE_RSP_0);
	case MSR_SMI_COUNT:
		return has(spec, HAS_SMI_COUNT) && decoded(access, REG_SMI_COUNT, 0);
	case MSR_TSX_FORCE_ABORT:
		return has(spec, HAS_TSX_FORCE_ABORT) && decoded(access, REG_TSX_FORCE_ABORT, 0);
	default:
		return decode_counter(pmu, access);
	}
}

void intel_set_fixed_control(struct pmu *pmu, uint64_t control)
{
	pmu->core.fixed_control = control;
	for_each_bit(number, pmu->spec.fixed_mask) {
		uint64_t bits = control >> (number * FIXED_BITS);

		counters_select(pmu, FIRST_FIXED + number,
				(bits & FIXED_OS ? SELECT_OS | SELECT_EN : 0) |
					(bits & FIXED_USR ? SELECT_USR | SELECT_EN : 0) |
					(bits & FIXED_PMI ? SELECT_INT : 0));
	}
}

static uint64_t fixed_control_bits(const struct pmu_spec *spec)
{
	uint64_t each = FIXED_OS | FIXED_USR | FIXED_PMI, bits = 0;

	if (spec->select_bits & SELECT_ANY_THREAD)
		each |= FIXED_ANY_THREAD;
	if (spec->select_bits & SELECT_ADAPTIVE)
		each |= FIXED_ADAPTIVE;
	for_each_bit(number, spec->fixed_mask)
		bits |= each << (number * FIXED_BITS);
	return bits;
}

static uint64_t status_bits(const struct pmu *pmu)
{
	uint64_t bits = pmu->core.present | metrics_bit(&pmu->spec) | STATUS_DS_BUFFER |
			STATUS_COND_CHANGED;

	if (pmu->spec.version >= 3)
		bits |= STATUS_UNCORE;
	if (pmu->spec.version >= 4)
		bits |= STATUS_LBR_FROZEN | STATUS_COUNTERS_FROZEN;
	return bits;
}

static uint64_t in_use(const struct counters *core)
{
	uint64_t bits = 0;

	for_each_bit(index, core->present) {
		uint64_t select = core->at[index].select;

		if (select & (index < FIRST_FIXED ? SELECT_EVENT : SELECT_EN))
			bits |= BIT(index);
		if (select & SELECT_INT)
			bits |= INUSE_PMI;
	}
	return bits;
}

static bool freezes_in_smm(const struct pmu_spec *spec)
{
	return has(spec, HAS_CAPABILITIES | HAS_SMI_COUNT) && !has(spec, HAS_HYPERVISOR);
}

static uint64_t debugctl_bits(const struct pmu_spec *spec)
{
	bool freezes_on_pmi = has(spec, HAS_GLOBAL) && !has(spec, HAS_HYPERVISOR);

	return DEBUGCTL_TRACING | (freezes_on_pmi ? DEBUGCTL_FREEZE_ON_PMI : 0) |
	       (freezes_in_smm(spec) ? DEBUGCTL_FREEZE_IN_SMM : 0);
}

static uint64_t pebs_capabilities(const struct pmu_spec *spec)
{
	if (!has(spec, HAS_PEBS))
		return 0;
	return with_field(CAPABILITY_PEBS_TRAP | CAPABILITY_PEBS_GPRS, CAPABILITY_PEBS_FORMAT,
			  spec->pebs_format) |
	       (spec->pebs_format >= PEBS_ADAPTIVE ? CAPABILITY_PEBS_BASELINE : 0);
}

static void access_count(struct counter *counter, struct access *access)
{
	if (access->write && access->sign_extends)
		counter->value = (uint64_t)(int32_t)access->value & counter->mask;
	else
		access_strictly(access, &counter->value, counter->mask);
}

static void access_status_change(struct pmu *pmu, struct access *access)
{
	uint64_t bits = 0, before = pmu->core.status;

	access_strictly(access, &bits, status_bits(pmu));
	pmu->core.status = access->reg == REG_STATUS_SET ? before | bits : before & ~bits;
	if ((before ^ pmu->core.status) & STATUS_COUNTERS_FROZEN)
		counters_reprogram(pmu);
	if ((before ^ pmu->core.status) & STATUS_LBR_FROZEN)
		lbr_reprogram(pmu);
}

static void access_control(struct pmu *pmu, struct access *access)
{
	struct counters *core = &pmu->core;

	if (access->reg == REG_SELECT)
		access_strictly(access, &core->at[access->index].select, pmu->spec.select_bits);
	else if (access->reg == REG_FIXED_CONTROL)
		access_strictly(access, &core->fixed_control, fixed_control_bits(&pmu->spec));
	else
		access_strictly(access, &core->global_control,
				core->present | metrics_bit(&pmu->spec));
	if (!access->write)
		return;
	if (access->reg == REG_SELECT)
		counters_select(pmu, access->index, core->at[access->index].select);
	else if (access->reg == REG_FIXED_CONTROL)
		intel_set_fixed_control(pmu, core->fixed_control);
	counters_reprogram(pmu);
}

static void access_offcore(struct pmu *pmu, struct access *access)
{
	access_leniently(access, &pmu->core.offcore_responses[access->index], UINT64_MAX);
	if (!access->write)
		return;
	for_each_bit(index, pmu->spec.general_mask)
		if (offcore_response(pmu, pmu->core.at[index].select))
			counters_select(pmu, index, pmu->core.at[index].select);
	counters_reprogram(pmu);
}

void intel_access(struct pmu *pmu, struct access *access)
{
	const struct pmu_spec *spec = &pmu->spec;
	struct counters *core = &pmu->core;

	switch (access->reg) {
	case REG_COUNT:
		access_count(&core->at[access->index], access);
		break;
	case REG_STATUS:
		access_read_only(access, core->status);
		break;
	case REG_STATUS_CLEAR:
	case REG_STATUS_SET:
		access_status_change(pmu, access);
		break;
	case REG_INUSE:
		access_read_only(access, in_use(core));
		break;
	case REG_CAPABILITIES:
		access_read_only(access,
				 spec->lbr_format | pebs_capabilities(spec) |
					 (has(spec, HAS_FULL_WIDTH) ? CAPABILITY_FULL_WIDTH : 0) |
					 (metrics_bit(spec) ? CAPABILITY_METRICS : 0) |
					 (freezes_in_smm(spec) ? CAPABILITY_SMM_FREEZE : 0));
		break;
	case REG_METRICS:
		access_leniently(access, &core->metrics, UINT64_MAX);
		if (!access->write)
			note_code(&pmu->board->notes, NOTE_APPROXIMATED, TOPDOWN_RETIRING);
		break;
	case REG_DEBUGCTL:
		access_strictly(access, &core->debugctl, debugctl_bits(spec));
		if (pmu->lbr.recording || (core->debugctl & DEBUGCTL_LBR))
			lbr_reprogram(pmu);
		break;
	case REG_OFFCORE:
		access_offcore(pmu, access);
		break;
	case REG_SMI_COUNT:
		access_read_only(access, core->smi_count);
		break;
	case REG_TSX_FORCE_ABORT:
		access_strictly(access, &core->tsx_force_abort, TSX_FORCE_ABORT_BITS);
		break;
	default:
		access_control(pmu, access);
	}
}
