#include "arch/x86/cpuid.h"

#include "arch/x86/percpu.h"

#define CPUID_1_ECX_HYPERVISOR BIT(31)
#define CPUID_RANGE_MASK       0xf0000000U

struct cpuid_limits {
	uint32_t basic, extended;
	bool hypervisor;
};

static PER_CPU(struct cpuid_limits, cpuid_limits);

struct cpuid cpuid_init(void)
{
	struct cpuid features = cpuid_unchecked(1, 0);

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
