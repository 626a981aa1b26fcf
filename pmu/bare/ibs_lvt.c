/* Follows Linux's ibs_eilvt_valid() and force_ibs_eilvt_setup(). */
#include "pmu/bare/ibs_lvt.h"

#include "arch/x86/apic.h"
#include "arch/x86/io.h"
#include "arch/x86/msr.h"
#include "pmu/bare/pmu.h"
#include "pmu/ibs_registers.h"

#define EXTENDED_LVT_ENTRIES 4

#define AMD_NB_CFG	      0xc001001f
#define NB_CFG_ENABLE_CF8_EXT BIT(46)

#define PCI_CONFIG_ADDRESS 0xcf8
#define PCI_CONFIG_DATA	   0xcfc
#define PCI_CONFIG_ENABLE  BIT(31)
#define PCI_ID		   0x000

#define FIRST_NODE_DEVICE 0x18
#define MAX_NODES	  8
#define NB_MISC_FUNCTION  3
#define NB_MISC_ID_10H	  0x12031022
#define NB_MISC_IBS_CTL	  0x1cc

/* Machine-check thresholds share these entries, and own any that is unmasked and is not an NMI. */
static const char *entry_problem(unsigned offset)
{
	uint32_t entry;

	if (offset >= EXTENDED_LVT_ENTRIES || !apic_try_read(APIC_EXT_LVT(offset), &entry))
		return "the extended LVT entry that IBSCTL names does not exist";
	if (!(entry & LVT_MASKED) && entry & (LVT_MODE | LVT_VECTOR) &&
	    (entry & (LVT_MODE | LVT_VECTOR)) != LVT_NMI)
		return "the extended LVT entry that IBSCTL names is in use";
	return NULL;
}

struct ibs_lvt ibs_lvt_find(void)
{
	struct ibs_lvt lvt = {.ibs_ctl = pmu_read(IBS_CTL)};

	lvt.offset = lvt.ibs_ctl & IBS_CTL_LVT_OFFSET;
	lvt.problem = lvt.ibs_ctl & IBS_CTL_LVT_OFFSET_VALID ? entry_problem(lvt.offset)
							     : "IBSCTL names no LVT entry";
	return lvt;
}

/* AMD's own extension puts bits 11:8 of the register in bits 27:24 of the address. */
static void select_node_register(unsigned node, unsigned reg)
{
	outl(PCI_CONFIG_ADDRESS, PCI_CONFIG_ENABLE | bits(reg, 11, 8) << 24 |
					 (FIRST_NODE_DEVICE + node) << 11 | NB_MISC_FUNCTION << 8 |
					 bits(reg, 7, 0));
}

void ibs_lvt_assign(void)
{
	unsigned offset = 1;
	uint64_t nb_cfg;

	if (!runs_on(UARCH(K10)) || !(cpuid(LEAF_AMD_FEATURES, 0).ecx & AMD_ECX_IBS) ||
	    !ibs_lvt_find().problem)
		return;
	while (offset < EXTENDED_LVT_ENTRIES && entry_problem(offset))
		offset++;
	if (offset == EXTENDED_LVT_ENTRIES || !msr_read(AMD_NB_CFG, &nb_cfg) ||
	    !msr_write(AMD_NB_CFG, nb_cfg | NB_CFG_ENABLE_CF8_EXT))
		return;
	for (unsigned node = 0; node < MAX_NODES; node++) {
		select_node_register(node, PCI_ID);
		if (inl(PCI_CONFIG_DATA) != NB_MISC_ID_10H)
			continue;
		select_node_register(node, NB_MISC_IBS_CTL);
		outl(PCI_CONFIG_DATA, IBS_CTL_LVT_OFFSET_VALID | offset);
	}
	msr_write(AMD_NB_CFG, nb_cfg);
}
