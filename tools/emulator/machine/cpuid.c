/* CPUID: the identity's leaves, less the instructions that QEMU cannot run, with this CPU's IDs. */
#include "tools/emulator/machine/exits.h"
#include "tools/emulator/machine/host.h"

#define CPUID_LENGTH 2

#define LEAF_FEATURES		   0x1
#define LEAF_POWER		   0x6
#define LEAF_STRUCTURED_FEATURES   0x7
#define LEAF_TOPOLOGY		   0xb
#define LEAF_RDT_MONITORING	   0xf
#define LEAF_RDT_ALLOCATION	   0x10
#define LEAF_TOPOLOGY_V2	   0x1f
#define LEAF_HYPERVISOR		   0x40000000
#define LEAF_EXTENDED_FEATURES	   0x80000001
#define LEAF_AMD_POWER		   0x80000007
#define LEAF_ADDRESS_SIZES	   0x80000008
#define LEAF_SVM		   0x8000000a
#define LEAF_AMD_TOPOLOGY	   0x8000001e
#define LEAF_MEMORY_ENCRYPTION	   0x8000001f
#define LEAF_AMD_QOS		   0x80000020
#define LEAF_AMD_FEATURES_2	   0x80000021
#define LEAF_AMD_EXTENDED_TOPOLOGY 0x80000026
#define LEAF_RANGE		   BITS(31, 28)

#define INITIAL_APIC_ID	      BITS(31, 24)
#define FEATURE_CX8	      BIT(8)
#define FEATURE_CX16	      BIT(13)
#define FEATURE_OSXSAVE	      BIT(27)
#define FEATURE_ERMS	      BIT(9)
#define FEATURE_MPX	      BIT(14)
#define FEATURE_FSRM	      BIT(4)
#define FEATURE_OSPKE	      BIT(4)
#define FEATURE_LA57	      BIT(16)
#define FEATURE_PKS	      BIT(31)
#define PHYSICAL_ADDRESS_BITS BITS(7, 0)
#define XSAVE_LEGACY_SIZE     576
#define SVM_REVISION	      1
#define SVM_ASIDS	      0x8000
#define SVM_NESTED_PAGING     BIT(0)
#define SVM_NEXT_RIP	      BIT(3)
#define AMD_CORE_ID	      BITS(7, 0)
#define TOPOLOGY_SUBLEAF      BITS(7, 0)

/*
 * These bits stay set even if QEMU lacks them: the emulator provides the feature itself, or the bit
 * names no instruction. Any other bit of these leaves is set only if QEMU has it too.
 */
static const struct {
	uint32_t leaf, subleaf;
	struct cpuid_values kept;
} feature_leaves[] = {
	/* DTES64, VMX, CX16, PDCM, x2APIC, TSC deadline, hypervisor; CX8, DS, HTT */
	{LEAF_FEATURES,
	 0,
	 {~0U, ~0U, BIT(2) | BIT(5) | FEATURE_CX16 | BIT(15) | BIT(21) | BIT(24) | BIT(31),
	  FEATURE_CX8 | BIT(21) | BIT(28)}},
	/* ARAT; APERF and MPERF */
	{LEAF_POWER, 0, {BIT(2), 0, BIT(0), 0}},
	/* TSX_FORCE_ABORT, hybrid, architectural LBR */
	{LEAF_STRUCTURED_FEATURES, 0, {~0U, 0, 0, BIT(13) | BIT(15) | BIT(19)}},
	/* leaf 0x23 */
	{LEAF_STRUCTURED_FEATURES, 1, {BIT(8), 0, 0, 0}},
	/* CmpLegacy, ExtApicSpace, IBS, topology, PerfCtrExtCore, NB and LLC; CX8 */
	{LEAF_EXTENDED_FEATURES,
	 0,
	 {~0U, ~0U, BIT(1) | BIT(3) | BIT(10) | BITS(24, 22) | BIT(28), FEATURE_CX8}},
	/* invariant TSC, RAPL */
	{LEAF_AMD_POWER, 0, {0, 0, 0, BIT(8) | BIT(14)}},
	/* IRPERF */
	{LEAF_ADDRESS_SIZES, 0, {~0U, BIT(1), ~0U, 0}},
	/* These leaves are emptied, or Linux would use MSRs that are not emulated. */
	{LEAF_RDT_MONITORING, 0, {0}},
	{LEAF_RDT_ALLOCATION, 0, {0}},
	{LEAF_MEMORY_ENCRYPTION, 0, {0}},
	{LEAF_AMD_QOS, 0, {0}},
	{LEAF_AMD_FEATURES_2, 0, {0}},
};

static struct cpuid_values look_up(const struct core_type *type, uint32_t leaf, uint32_t subleaf)
{
	for (const struct cpuid_leaf *at = type->leaves; at < type->leaves + type->leaf_count; at++)
		if (at->leaf == leaf && (at->subleaf == subleaf || at->subleaf == ANY_SUBLEAF))
			return at->values;
	return (struct cpuid_values){0};
}

static bool is_beyond_range(const struct core_type *type, uint32_t leaf)
{
	uint32_t first = leaf & LEAF_RANGE;

	if (first == LEAF_HYPERVISOR && has(&type->spec, HAS_HYPERVISOR))
		return false;
	return leaf > look_up(type, first, 0).eax;
}

static void keep_what_runs(uint32_t leaf, uint32_t subleaf, struct cpuid_values *values)
{
	for (unsigned i = 0; i < ARRAY_SIZE(feature_leaves); i++) {
		const struct cpuid_values *kept = &feature_leaves[i].kept;

		if (feature_leaves[i].leaf != leaf ||
		    (leaf == LEAF_STRUCTURED_FEATURES && feature_leaves[i].subleaf != subleaf))
			continue;
		/* Beyond its highest leaf, QEMU repeats another one. */
		struct cpuid_values host = leaf <= host_cpuid(leaf & LEAF_RANGE, 0).eax
						   ? host_cpuid(leaf, subleaf)
						   : (struct cpuid_values){0};

		values->eax &= host.eax | kept->eax;
		values->ebx &= host.ebx | kept->ebx;
		values->ecx &= host.ecx | kept->ecx;
		values->edx &= host.edx | kept->edx;
	}
}

/*
 * The guest runs QEMU's XSAVE, so it gets QEMU's layout. It gets the components that both QEMU and
 * the emulated CPU have.
 */
static struct cpuid_values describe_xsave(const struct vcpu *cpu, uint32_t subleaf)
{
	uint32_t components = look_up(cpu->type, LEAF_XSAVE, 0).eax & XCR0_OFFERED;
	struct cpuid_values values = host_cpuid(LEAF_XSAVE, subleaf);

	if (subleaf == 0) {
		struct cpuid_values last =
			host_cpuid(LEAF_XSAVE, 63 - __builtin_clzll(components | 1));

		values.eax &= components;
		values.ecx = components > BITS(1, 0) ? last.ebx + last.eax : XSAVE_LEGACY_SIZE;
	} else if (subleaf == 1) {
		values.eax &= look_up(cpu->type, LEAF_XSAVE, 1).eax;
	} else if (subleaf >= 32 || !(components & BIT(subleaf))) {
		values = (struct cpuid_values){0};
	}
	return values;
}

/* With ERMS or FSRM, Linux copies with REP MOVSB, for each byte of which QEMU runs a block. */
static void drop_structured_features(const struct vcpu *cpu, struct cpuid_values *values)
{
	values->ebx &= ~(FEATURE_ERMS | FEATURE_MPX);
	values->ecx &= ~(FEATURE_LA57 | FEATURE_PKS);
	values->ecx = with_field(values->ecx, FEATURE_OSPKE, field(cpu->vmcb->cr4, CR4_PKE));
	values->edx &= ~FEATURE_FSRM;
}

static void personalise(const struct vcpu *cpu, uint32_t leaf, uint32_t subleaf,
			struct cpuid_values *values)
{
	switch (leaf) {
	case LEAF_FEATURES:
		values->ebx = with_field(values->ebx, INITIAL_APIC_ID, cpu->lapic.id);
		values->ecx = with_field(values->ecx, FEATURE_OSXSAVE,
					 field(cpu->vmcb->cr4, CR4_OSXSAVE));
		/* Where CMPXCHG16B traps (flaws.c), Linux would exit for each object that it
		 * allocates. */
		if (config->runs_linux && !in_user(cpu))
			values->ecx &= host_cpuid(LEAF_FEATURES, 0).ecx | ~FEATURE_CX16;
		break;
	case LEAF_XSAVE:
		*values = describe_xsave(cpu, subleaf);
		break;
	case LEAF_STRUCTURED_FEATURES:
		if (!subleaf)
			drop_structured_features(cpu, values);
		break;
	case LEAF_TOPOLOGY:
	case LEAF_TOPOLOGY_V2:
	case LEAF_AMD_EXTENDED_TOPOLOGY:
		if (!look_up(cpu->type, leaf, 0).ebx)
			break;
		values->ecx = with_field(values->ecx, TOPOLOGY_SUBLEAF, subleaf);
		values->edx = cpu->lapic.id;
		break;
	case LEAF_ADDRESS_SIZES:
		values->eax = with_field(values->eax, PHYSICAL_ADDRESS_BITS,
					 least(values->eax & PHYSICAL_ADDRESS_BITS,
					       host_cpuid(leaf, 0).eax & PHYSICAL_ADDRESS_BITS));
		break;
	case LEAF_SVM:
		*values = (struct cpuid_values){0};
		if (has(&cpu->type->spec, HAS_AMD | HAS_VIRTUALISATION))
			*values = (struct cpuid_values){SVM_REVISION, SVM_ASIDS, 0,
							SVM_NESTED_PAGING | SVM_NEXT_RIP};
		break;
	case LEAF_AMD_TOPOLOGY:
		values->eax = cpu->lapic.id;
		values->ebx = with_field(values->ebx, AMD_CORE_ID, cpu->core);
		break;
	default:
		break;
	}
}

void emulate_cpuid(struct vcpu *cpu)
{
	uint32_t leaf = cpu->gprs[RAX], subleaf = cpu->gprs[RCX];
	struct cpuid_values values = {0};
	bool beyond = is_beyond_range(cpu->type, leaf);

	if (emulate_hypercall(cpu)) {
		vcpu_complete(cpu, CPUID_LENGTH, COST_CPUID);
		return;
	}
	/* Beyond the highest leaf, Intel repeats its highest basic leaf and AMD gives zeros. */
	if (!beyond || !has(&cpu->type->spec, HAS_AMD)) {
		if (beyond)
			leaf = look_up(cpu->type, 0, 0).eax;
		values = look_up(cpu->type, leaf, subleaf);
		keep_what_runs(leaf, subleaf, &values);
		personalise(cpu, leaf, subleaf, &values);
		pmu_edit_cpuid(&cpu->pmu, leaf, &values);
	}
	cpu->gprs[RAX] = values.eax;
	cpu->gprs[RBX] = values.ebx;
	cpu->gprs[RCX] = values.ecx;
	cpu->gprs[RDX] = values.edx;
	vcpu_complete_trapped(cpu, CPUID_LENGTH, COST_CPUID, TRAPPED_CPUID);
}
