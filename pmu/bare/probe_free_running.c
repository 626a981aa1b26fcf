/* Tries the counters that only run: APERF, MPERF and IRPERF, and RAPL's energy. */
#include "arch/x86/msr.h"
#include "arch/x86/time.h"
#include "lib/format.h"
#include "pmu/bare/pmu.h"
#include "pmu/workloads.h"

#define IA32_MPERF 0xe7
#define IA32_APERF 0xe8

#define MSR_RAPL_POWER_UNIT	   0x606
#define MSR_PKG_ENERGY_STATUS	   0x611
#define MSR_DRAM_ENERGY_STATUS	   0x619
#define MSR_PP0_ENERGY_STATUS	   0x639
#define MSR_PP1_ENERGY_STATUS	   0x641
#define MSR_PLATFORM_ENERGY_STATUS 0x64d
#define AMD_RAPL_POWER_UNIT	   0xc0010299
#define AMD_CORE_ENERGY_STATUS	   0xc001029a
#define AMD_PKG_ENERGY_STATUS	   0xc001029b

#define WORK 100000
/* Energy is updated about once a millisecond. */
#define ENERGY_UPDATE_US 1000
#define ENERGY_UPDATES	 200

#define MAX_REGISTERS 5

struct registers {
	unsigned count;
	struct {
		const char *name;
		uint32_t msr;
		uint64_t before;
	} items[MAX_REGISTERS];
};

static void add(struct registers *set, const char *name, uint32_t msr)
{
	set->items[set->count].name = name;
	set->items[set->count].msr = msr;
	set->items[set->count++].before = pmu_read(msr);
}

/* The energy registers have only 32 bits, which is also enough to see that the others move. */
static uint32_t gain(const struct registers *set, unsigned i)
{
	return (uint32_t)(pmu_read(set->items[i].msr) - set->items[i].before);
}

static void describe(struct unit *unit, const struct registers *set, const char *key,
		     const char *more)
{
	size_t used =
		format(unit->layout, sizeof(unit->layout), "counters=%u %s=", set->count, key);
	size_t shown = 0;

	for (unsigned i = 0; i < set->count; i++) {
		used += format(unit->layout + used, sizeof(unit->layout) - used, "%s%s",
			       i ? "," : "", set->items[i].name);
		shown += format(unit->evidence + shown, sizeof(unit->evidence) - shown, " ~%s=%u",
				set->items[i].name, gain(set, i));
	}
	format(unit->layout + used, sizeof(unit->layout) - used, "%s", more);
}

static void probe_msr(struct unit *unit)
{
	/* KVM lists IRPERF where it can, but faults on the bit that enables it. */
	bool has_irperf = is_amd() && !traits()->shares_cpu &&
			  cpuid(LEAF_AMD_MORE_FEATURES, 0).ebx & AMD_MORE_EBX_IRPERF;
	uint64_t hwcr = has_irperf ? pmu_read(AMD_HWCR) : 0;
	struct registers set = {0};

	if (cpuid(LEAF_POWER, 0).ecx & POWER_ECX_APERF_MPERF) {
		add(&set, "aperf", IA32_APERF);
		add(&set, "mperf", IA32_MPERF);
	}
	if (has_irperf) {
		pmu_write(AMD_HWCR, hwcr | HWCR_IRPERF_EN);
		add(&set, "irperf", AMD_IRPERF);
	}
	if (!set.count) {
		unit_conclude(unit, UNIT_ABSENT, "CPUID lists neither APERF and MPERF nor IRPERF");
		return;
	}
	work_exactly(WORK, 0);
	describe(unit, &set, "registers", "");
	for (unsigned i = 0; i < set.count; i++) {
		if (!gain(&set, i))
			unit_conclude(unit, UNIT_STUCK, "%s stands still while the core works",
				      set.items[i].name);
	}
	if (has_irperf)
		pmu_write(AMD_HWCR, hwcr);
	unit_faulted(unit);
}
UNIT_DRIVER(msr, .probe = probe_msr);

/* Intel has no CPUID bit for RAPL. Linux takes a register as present if it reads as nonzero. */
static void add_if_there(struct registers *set, const char *name, uint32_t msr)
{
	uint64_t value;

	if (msr_read(msr, &value) && (uint32_t)value)
		add(set, name, msr);
}

static bool any_moved(const struct registers *set)
{
	for (unsigned i = 0; i < set->count; i++) {
		if (gain(set, i))
			return true;
	}
	return false;
}

static void probe_power(struct unit *unit)
{
	struct registers set = {0};
	char energy_unit[24];

	if (is_amd() && cpuid(LEAF_AMD_POWER, 0).edx & AMD_POWER_EDX_RAPL) {
		add(&set, "package", AMD_PKG_ENERGY_STATUS);
		add(&set, "core", AMD_CORE_ENERGY_STATUS);
	} else if (this_pmu()->cpu.vendor == VENDOR_INTEL) {
		add_if_there(&set, "package", MSR_PKG_ENERGY_STATUS);
		add_if_there(&set, "core", MSR_PP0_ENERGY_STATUS);
		add_if_there(&set, "dram", MSR_DRAM_ENERGY_STATUS);
		add_if_there(&set, "gpu", MSR_PP1_ENERGY_STATUS);
		add_if_there(&set, "psys", MSR_PLATFORM_ENERGY_STATUS);
	}
	if (!set.count) {
		unit_conclude(unit, UNIT_ABSENT,
			      is_amd() ? "CPUID does not list RAPL"
				       : "no RAPL energy register reads");
		return;
	}
	format(energy_unit, sizeof(energy_unit), " energy_unit=%lu",
	       bits(pmu_read(is_amd() ? AMD_RAPL_POWER_UNIT : MSR_RAPL_POWER_UNIT), 12, 8));
	if (unit_faulted(unit))
		return;
	/* An idle domain, such as the GPU's, may rightly stand still. */
	for (unsigned update = 0; update < ENERGY_UPDATES; update++) {
		work_exactly(WORK, 0);
		delay_us(ENERGY_UPDATE_US);
		if (any_moved(&set))
			break;
	}
	describe(unit, &set, "domains", energy_unit);
	if (!any_moved(&set))
		unit_conclude(unit, UNIT_STUCK, "no energy is counted in %d ms",
			      ENERGY_UPDATES * ENERGY_UPDATE_US / 1000);
}
UNIT_DRIVER(power, .probe = probe_power);
