/* The names are those of Linux's msr-index.h. */
#include "tools/emulator/machine/plain_msrs.h"

#include "tools/emulator/machine/vcpu.h"

#define MISC_FAST_STRINGS      BIT(0)
#define MISC_PERFMON_AVAILABLE BIT(7)
#define MISC_NO_BTS	       BIT(11)
#define MISC_NO_PEBS	       BIT(12)
#define MTRRS_WRITE_BACK       0x806

#define METAL_INTEL .needs = HAS_INTEL, .lacks = HAS_HYPERVISOR

/* The first row that fits is used. */
static const struct {
	uint32_t first, count;
	uint64_t needs, lacks, at_reset;
} rows[] = {
	{0x17, 1, .needs = HAS_INTEL}, /* PLATFORM_ID */
	{0x2a, 1, .needs = HAS_INTEL}, /* EBL_CR_POWERON */
	{0x3a, 1, .needs = HAS_INTEL}, /* FEAT_CTL */
	{0xcd, 2, .needs = HAS_INTEL}, /* FSB_FREQ, PLATFORM_INFO */
	{0xe2, 1, .needs = HAS_INTEL}, /* PKG_CST_CONFIG_CONTROL */
	{0xfe, 1, .needs = 0},	       /* MTRRcap */
	{0x179, 2, .needs = 0},	       /* MCG_CAP with no banks, MCG_STATUS */
	{0x1a0, 1, .needs = HAS_PEBS,
	 .at_reset = MISC_FAST_STRINGS | MISC_PERFMON_AVAILABLE | MISC_NO_BTS},
	{0x1a0, 1, METAL_INTEL,
	 .at_reset = MISC_FAST_STRINGS | MISC_PERFMON_AVAILABLE | MISC_NO_BTS | MISC_NO_PEBS},
	{0x1a0, 1, .needs = HAS_INTEL, .at_reset = MISC_FAST_STRINGS | MISC_NO_BTS | MISC_NO_PEBS},
	{0x1fc, 1, .needs = HAS_INTEL},		    /* POWER_CTL */
	{0x277, 1, .at_reset = 0x0007040600070406}, /* CR_PAT */
	{0x2ff, 1, .at_reset = MTRRS_WRITE_BACK},   /* MTRRdefType */
	{0x3f6, 2, METAL_INTEL},		    /* PEBS_LD_LAT_THRESHOLD, PEBS_FRONTEND */
	{0x66a, 4, .needs = HAS_INTEL | HAS_ATOM},  /* ATOM_CORE_RATIOS and its kin */
	{0xc0010010, 1, .needs = HAS_AMD},	    /* SYSCFG */
	{0xc001001a, 1, .needs = HAS_AMD},	    /* K8_TOP_MEM1 */
	{0xc001001d, 1, .needs = HAS_AMD},	    /* K8_TOP_MEM2 */
	{MSR_NB_CFG, 1, .needs = HAS_AMD},
	{0xc0010055, 1, .needs = HAS_AMD},			/* K8_INT_PENDING_MSG */
	{0xc0010058, 1, .needs = HAS_AMD},			/* FAM10H_MMIO_CONF_BASE */
	{0xc0010114, 1, .needs = HAS_AMD | HAS_VIRTUALISATION}, /* VM_CR */
	{0xc0010117, 1, .needs = HAS_AMD | HAS_VIRTUALISATION}, /* VM_HSAVE_PA */
	{0xc0011020, 16, .needs = HAS_AMD}, /* DE_CFG and its kin, where errata are worked around */
	{0xc00110e3, 1, .needs = HAS_AMD},  /* ZEN2_SPECTRAL_CHICKEN */
};

/* Returns the MSR's index in `changes`, or NEVER if this CPU lacks the MSR. */
static uint64_t find(const struct vcpu *cpu, uint32_t msr, uint64_t *at_reset)
{
	uint64_t slot = 0;

	for (unsigned i = 0; i < ARRAY_SIZE(rows); slot += rows[i++].count) {
		if (!within(msr, rows[i].first, rows[i].count) ||
		    !has(&cpu->type->spec, rows[i].needs) ||
		    (cpu->type->spec.features & rows[i].lacks))
			continue;
		*at_reset = rows[i].at_reset;
		slot += msr - rows[i].first;
		return slot < MAX_PLAIN_MSRS ? slot : NEVER;
	}
	return NEVER;
}

uint64_t plain_msr_value(const struct vcpu *cpu, uint32_t msr)
{
	uint64_t at_reset, slot = find(cpu, msr, &at_reset);

	return slot == NEVER ? 0 : cpu->plain_msrs.changes[slot] ^ at_reset;
}

bool plain_msr_access(struct vcpu *cpu, struct access *access)
{
	uint64_t at_reset, slot = find(cpu, access->address, &at_reset);

	if (slot == NEVER)
		return false;
	if (access->write)
		cpu->plain_msrs.changes[slot] = access->value ^ at_reset;
	access->value = cpu->plain_msrs.changes[slot] ^ at_reset;
	return true;
}
