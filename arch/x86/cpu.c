#include "arch/x86/cpu.h"

#include "arch/x86/cpuid.h"
#include "arch/x86/descriptors.h"
#include "arch/x86/fault.h"
#include "arch/x86/image.h"
#include "arch/x86/msr.h"
#include "arch/x86/paging.h"
#include "arch/x86/percpu.h"

#define CPUID_1_ECX_XSAVE BIT(26)
#define CPUID_XSAVE	  0xd

#define XCR0_SSE    0x03 /* Each mask includes the states that it builds on. */
#define XCR0_AVX    0x07
#define XCR0_AVX512 0xe7

static void xcr0_try_write(uint32_t states)
{
	__asm__ volatile("1: xsetbv; 2:" EXPECT_FAULT("1b", "2b") : : "a"(states), "c"(0), "d"(0));
}

static void enable_vector_state(void)
{
	static const uint32_t levels[] = {XCR0_SSE, XCR0_AVX, XCR0_AVX512};
	uint32_t supported = cpuid(CPUID_XSAVE, 0).eax;

	cr4_write(cr4_read() | CR4_OSXSAVE);
	for (size_t i = 0; i < ARRAY_SIZE(levels); i++)
		if ((supported & levels[i]) == levels[i])
			xcr0_try_write(levels[i]);
}

/* CPUs that share page tables must agree on what the caching bits in them mean. */
static void share_boot_pat(unsigned index)
{
	static uint64_t boot_pat;

	if (index == 0)
		msr_read(MSR_IA32_PAT, &boot_pat);
	else if (boot_pat)
		msr_write(MSR_IA32_PAT, boot_pat);
}

void cpu_reload(unsigned index)
{
	/* SMEP and SMAP are turned off first, since the kernel's own pages are user pages. */
	cr4_write((cr4_read() & CR4_LA57) | CR4_PAE | CR4_MCE | CR4_OSFXSR | CR4_OSXMMEXCPT);
	cr0_write(CR0_KERNEL);
	paging_load();
	descriptors_load(index);
	percpu_load(index);
}

void cpu_init(unsigned index)
{
	if (index == 0) {
		paging_map((uintptr_t)image_start, (uintptr_t)image_end - (uintptr_t)image_start,
			   false);
		percpu_create(0);
	}
	descriptors_build(index);
	cpu_reload(index);
	share_boot_pat(index);
	__asm__ volatile("fninit");
	if (cpuid_init().ecx & CPUID_1_ECX_XSAVE)
		enable_vector_state();
}
