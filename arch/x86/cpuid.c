#include "arch/x86/cpuid.h"

#include "arch/x86/msr.h"
#include "arch/x86/percpu.h"
#include "lib/string.h"

#define CPUID_1_ECX_HYPERVISOR BIT(31)
#define CPUID_RANGE_MASK       0xf0000000U

#define IA32_MISC_ENABLE	0x1a0
#define MISC_ENABLE_LIMIT_CPUID BIT(22)
#define LIMITED_CPUID_LEAF	3 /* Most models limit it to 2. */

struct cpuid_limits {
	uint32_t basic, extended;
	bool hypervisor;
};

static PER_CPU(struct cpuid_limits, cpuid_limits);

/*
 * Firmware's "Limit CPUID Maximum" option, meant for Windows NT 4, hides the leaf of Intel's PMU
 * with all the other high ones. Linux lifts it too, in intel_unlock_cpuid_leafs().
 */
static void lift_firmware_limit(void)
{
	struct cpuid highest = cpuid_unchecked(0, 0);
	uint32_t vendor[] = {highest.ebx, highest.edx, highest.ecx};
	uint64_t enables;

	if (highest.eax <= LIMITED_CPUID_LEAF && !memcmp(vendor, "GenuineIntel", sizeof(vendor)) &&
	    msr_read(IA32_MISC_ENABLE, &enables) && enables & MISC_ENABLE_LIMIT_CPUID)
		msr_write(IA32_MISC_ENABLE, enables & ~MISC_ENABLE_LIMIT_CPUID);
}

struct cpuid cpuid_init(void)
{
	struct cpuid features = cpuid_unchecked(1, 0);

	lift_firmware_limit();
	*this_cpu(cpuid_limits) = (struct cpuid_limits){
		.basic = cpuid_unchecked(0, 0).eax,
		.extended = cpuid_unchecked(CPUID_EXTENDED_BASE, 0).eax,
		.hypervisor = features.ecx & CPUID_1_ECX_HYPERVISOR,
	};
	return features;
}

struct cpuid cpuid(uint32_t leaf, uint32_t subleaf)
{
	const struct cpuid_limits *limits = this_cpu(cpuid_limits);
	bool exists = leaf <= (leaf >= CPUID_EXTENDED_BASE ? limits->extended : limits->basic);

	if ((leaf & CPUID_RANGE_MASK) == CPUID_HYPERVISOR_BASE)
		exists = limits->hypervisor;
	return exists ? cpuid_unchecked(leaf, subleaf) : (struct cpuid){0};
}
