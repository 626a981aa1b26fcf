#include "arch/x86/percpu.h"

#include "arch/x86/memory.h"
#include "arch/x86/msr.h"

extern char percpu_start[], percpu_end[], percpu_boot_copy[];

uintptr_t percpu_offsets[MAX_CPUS];
PER_CPU(uintptr_t, percpu_own_offset);
PER_CPU(unsigned, percpu_own_index);

bool percpu_create(unsigned index)
{
	/* The boot CPU needs its copy before there is an allocator. */
	void *copy = index ? boot_alloc((uintptr_t)percpu_end - (uintptr_t)percpu_start)
			   : percpu_boot_copy;

	if (!copy)
		return false;
	percpu_offsets[index] = (uintptr_t)copy - (uintptr_t)percpu_start;
	*on_cpu(percpu_own_offset, index) = percpu_offsets[index];
	*on_cpu(percpu_own_index, index) = index;
	return true;
}

void percpu_load(unsigned index)
{
	msr_write(MSR_GS_BASE, percpu_offsets[index]);
}
