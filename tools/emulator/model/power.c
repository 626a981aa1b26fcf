/* The MSRs of Linux's "msr" and "power" PMUs, and Zen's C-state MSRs. */
#include "tools/emulator/model/pmu.h"

#define IA32_MPERF		0xe7
#define IA32_APERF		0xe8
#define MSR_RAPL_POWER_UNIT	0x606
#define MSR_PKG_ENERGY_STATUS	0x611
#define MSR_DRAM_ENERGY_STATUS	0x619
#define MSR_PP0_ENERGY_STATUS	0x639
#define MSR_IRPERF		0xc00000e9
#define MSR_CSTATE_BASE_ADDRESS 0xc0010073
#define MSR_CSTATE_POLICY	0xc0010294
#define MSR_CSTATE_CONFIG	0xc0010296
#define MSR_AMD_RAPL_POWER_UNIT 0xc0010299
#define MSR_AMD_CORE_ENERGY	0xc001029a
#define MSR_AMD_PKG_ENERGY	0xc001029b

#define ENERGY_UNIT	  BITS(12, 8)
#define INTEL_POWER_UNITS 0xa0e03
#define AMD_POWER_UNITS	  0xa1003

/* Each domain draws a constant power, whatever runs. */
enum watts {
	DRAM_WATTS = 2,
	CORE_WATTS = 8,
	PACKAGE_WATTS = 30,
};

void power_reset(struct pmu *pmu)
{
	pmu->power.cstate_config = CSTATE_CC6_ENABLES;
}

bool power_decode(const struct pmu *pmu, struct access *access)
{
	static const struct {
		uint32_t msr, needs;
		enum pmu_register reg;
		unsigned index;
	} msrs[] = {
		{IA32_MPERF, HAS_APERF, REG_MPERF, 0},
		{IA32_APERF, HAS_APERF, REG_APERF, 0},
		{MSR_IRPERF, HAS_IRPERF, REG_IRPERF, 0},
		{MSR_RAPL_POWER_UNIT, HAS_INTEL | HAS_RAPL, REG_ENERGY_UNIT, 0},
		{MSR_PKG_ENERGY_STATUS, HAS_INTEL | HAS_RAPL, REG_ENERGY, PACKAGE_WATTS},
		{MSR_DRAM_ENERGY_STATUS, HAS_INTEL | HAS_RAPL, REG_ENERGY, DRAM_WATTS},
		{MSR_PP0_ENERGY_STATUS, HAS_INTEL | HAS_RAPL, REG_ENERGY, CORE_WATTS},
		{MSR_AMD_RAPL_POWER_UNIT, HAS_AMD | HAS_RAPL, REG_ENERGY_UNIT, 0},
		{MSR_AMD_CORE_ENERGY, HAS_AMD | HAS_RAPL, REG_ENERGY, CORE_WATTS},
		{MSR_AMD_PKG_ENERGY, HAS_AMD | HAS_RAPL, REG_ENERGY, PACKAGE_WATTS},
		{MSR_CSTATE_BASE_ADDRESS, HAS_CC6, REG_CSTATE_BASE, 0},
		{MSR_CSTATE_POLICY, HAS_CC6, REG_CSTATE_POLICY, 0},
		{MSR_CSTATE_CONFIG, HAS_CC6, REG_CSTATE_CONFIG, 0},
	};

	for (unsigned i = 0; i < ARRAY_SIZE(msrs) && !access->rdpmc; i++)
		if (msrs[i].msr == access->address && has(&pmu->spec, msrs[i].needs))
			return decoded(access, msrs[i].reg, msrs[i].index);
	return false;
}

/* KVM answers Intel's RAPL registers with 0. */
static uint64_t power_units(const struct pmu_spec *spec)
{
	if (has(spec, HAS_AMD))
		return AMD_POWER_UNITS;
	return has(spec, HAS_HYPERVISOR) ? 0 : INTEL_POWER_UNITS;
}

/*
 * The count moves once a millisecond, and the machine was on for a second before the guest began.
 */
static uint32_t energy(const struct pmu *pmu, uint64_t watts)
{
	uint64_t units = power_units(&pmu->spec);
	uint64_t milliseconds = 1000 + pmu->now / microseconds(&pmu->spec, 1000);

	return units ? (milliseconds * watts << field(units, ENERGY_UNIT)) / 1000 : 0;
}

static void access_running_total(struct access *access, uint64_t total, uint64_t *offset)
{
	if (access->write)
		*offset = access->value - total;
	else
		access->value = total + *offset;
}

void power_access(struct pmu *pmu, struct access *access)
{
	struct power *power = &pmu->power;

	switch (access->reg) {
	case REG_MPERF:
		access_running_total(access, pmu->busy_ticks, &power->mperf_offset);
		break;
	case REG_APERF:
		access_running_total(access, pmu->cycles, &power->aperf_offset);
		break;
	case REG_IRPERF:
		power->irperf_reads += !access->write;
		access_leniently(access, &power->irperf, UINT64_MAX);
		break;
	case REG_ENERGY_UNIT:
		access_read_only(access, power_units(&pmu->spec));
		break;
	case REG_ENERGY:
		access_read_only(access, energy(pmu, access->index));
		break;
	case REG_CSTATE_CONFIG:
		access_leniently(access, &power->cstate_config, UINT32_MAX);
		break;
	default:
		access_read_only(access, access->reg == REG_CSTATE_BASE ? CSTATE_PORT : 0);
	}
}
