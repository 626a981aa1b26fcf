#include "arch/x86/kvmclock.h"

#include "arch/x86/cpuid.h"
#include "arch/x86/msr.h"
#include "arch/x86/percpu.h"
#include "lib/cpus.h"
#include "lib/string.h"

#define KVM_SIGNATURE "KVMKVMKVM\0\0"
/* Where KVM's leaves are if Hyper-V's come first. */
#define SECOND_LEAF_BLOCK	 (CPUID_HYPERVISOR_BASE + 0x100)
#define KVM_FEATURE_CLOCKSOURCE2 BIT(3)

#define MSR_KVM_WALL_CLOCK_NEW	0x4b564d00
#define MSR_KVM_SYSTEM_TIME_NEW 0x4b564d01
#define SYSTEM_TIME_ENABLE	BIT(0)
#define PVCLOCK_GUEST_STOPPED	BIT(1)

/* The alignment keeps each entry within one page. */
static volatile struct {
	uint32_t version;
	uint8_t time[25];
	uint8_t flags;
} ALIGNED(32) system_times[MAX_CPUS];

/*
 * The VM has one wall clock. KVM fills it only when its MSR is written, and a VMM writes that MSR
 * only when it loads a CPU's whole state. So a version that we did not cause is the mark of such a
 * load.
 */
static volatile struct {
	uint32_t version, seconds, nanoseconds;
} ALIGNED(16) wall_clock;
static volatile uint32_t own_version;

static bool offers_clock_at(uint32_t base)
{
	struct cpuid leaf = cpuid(base, 0);
	uint32_t signature[] = {leaf.ebx, leaf.ecx, leaf.edx};

	return memcmp(signature, KVM_SIGNATURE, sizeof(signature)) == 0 &&
	       cpuid(base + 1, 0).eax & KVM_FEATURE_CLOCKSOURCE2;
}

bool kvmclock_is_offered(void)
{
	return offers_clock_at(CPUID_HYPERVISOR_BASE) || offers_clock_at(SECOND_LEAF_BLOCK);
}

void kvmclock_watch(void)
{
	/* KVM never clears the mark of an earlier stop: that is left to the guest. */
	system_times[cpu_index()].flags = 0;
	if (cpu_index() == 0) {
		msr_write(MSR_KVM_WALL_CLOCK_NEW, (uintptr_t)&wall_clock);
		own_version = wall_clock.version;
	}
	msr_write(MSR_KVM_SYSTEM_TIME_NEW,
		  (uintptr_t)&system_times[cpu_index()] | SYSTEM_TIME_ENABLE);
}

void kvmclock_unwatch(void)
{
	msr_write(MSR_KVM_SYSTEM_TIME_NEW, 0);
	if (cpu_index() == 0)
		msr_write(MSR_KVM_WALL_CLOCK_NEW, 0);
}

bool kvmclock_saw_stop(void)
{
	return system_times[cpu_index()].flags & PVCLOCK_GUEST_STOPPED;
}

bool kvmclock_saw_reload(void)
{
	return kvmclock_saw_stop() && wall_clock.version != own_version;
}
