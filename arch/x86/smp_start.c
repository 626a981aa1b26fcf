#include "arch/x86/smp_start.h"

#include "arch/x86/acpi_tables.h"
#include "arch/x86/apic.h"
#include "arch/x86/apic_setup.h"
#include "arch/x86/cpu.h"
#include "arch/x86/guard.h"
#include "arch/x86/interrupts.h"
#include "arch/x86/memory.h"
#include "arch/x86/paging.h"
#include "arch/x86/smp.h"
#include "arch/x86/switch.h"
#include "arch/x86/time.h"

#define AP_STACK_SIZE	(32 * KIB)
#define MAX_LISTED_CPUS 8192

/* The waits of one try, in microseconds. */
struct start_timing {
	uint32_t after_init, after_first_sipi, after_second_sipi;
};

/* Current CPUs need no pause after INIT. One that does not come gets the SDM's full sequence. */
static const struct start_timing tries[] = {{10, 300, 100000}, {10000, 300, 1000000}};
/* From taking its stack to being ready takes a CPU microseconds, but a vCPU may be preempted. */
#define READY_LIMIT_US 5000000

extern const char trampoline_start[], trampoline_target[], trampoline_end[];
void ap_entry(void);
void ap_main(void);

/* These are shared with the CPU that is starting. */
uintptr_t ap_offered_stack;
static bool ap_ready;
static const char *trampoline;
/* This describes the CPU that awaits its restart. The index is 0 while no CPU does. */
static struct {
	unsigned index;
	uint64_t stack_pointer;
} parked;

static uint32_t listed_ids[MAX_LISTED_CPUS];
static uint32_t started_ids[MAX_CPUS];
static uint32_t failed_ids[MAX_CPUS];
static unsigned listed, failed;
static unsigned started = 1;
static unsigned found = 1;
static const char *left_out;

unsigned cpu_count(void)
{
	return started;
}

uint32_t cpu_apic_id(unsigned index)
{
	return started_ids[index];
}

unsigned cpus_found(void)
{
	return found;
}

const char *why_cpus_left_out(void)
{
	return left_out;
}

unsigned cpus_failed(void)
{
	return failed;
}

uint32_t failed_cpu_apic_id(unsigned nth)
{
	return failed_ids[nth];
}

uint32_t smp_discover(unsigned limit)
{
	uint32_t highest = 0;

	listed = madt_parse(acpi_bytes(acpi_table("APIC")), listed_ids, MAX_LISTED_CPUS);
	for (unsigned i = 0; i < MIN(listed, limit); i++)
		highest = MAX(highest, listed_ids[i]);
	return highest;
}

void ap_main(void)
{
	bool restarts = parked.index;
	unsigned index = restarts ? parked.index : started;

	cpu_init(index);
	if (!apic_join())
		return;
	started_ids[index] = apic_id();
	smp_listen();
	__atomic_store_n(&ap_ready, true, __ATOMIC_RELEASE);
	if (restarts)
		resumable_call_abandon_at(parked.stack_pointer);
	smp_serve();
}

static bool stack_taken(void)
{
	return !__atomic_load_n(&ap_offered_stack, __ATOMIC_ACQUIRE);
}

static bool is_ready(void)
{
	return __atomic_load_n(&ap_ready, __ATOMIC_ACQUIRE);
}

static bool wait_for(bool (*condition)(void), uint64_t limit_us)
{
	uint64_t deadline = deadline_in_us(limit_us);

	while (!condition() && !deadline_passed(deadline))
		cpu_pause();
	return condition();
}

/* Each CPU is addressed by itself: a broadcast would also wake those that firmware disabled. */
static bool try_start(uint32_t id, const char *stack, const struct start_timing *timing)
{
	uint32_t startup = ICR_STARTUP | (uint32_t)((uintptr_t)trampoline / PAGE_SIZE);

	apic_send(id, ICR_INIT);
	delay_us(timing->after_init);
	ap_ready = false;
	__atomic_store_n(&ap_offered_stack, (uintptr_t)stack + AP_STACK_SIZE, __ATOMIC_SEQ_CST);
	apic_send(id, startup);
	if (!wait_for(stack_taken, timing->after_first_sipi)) {
		apic_send(id, startup);
		wait_for(stack_taken, timing->after_second_sipi);
	}
	bool taken = !__atomic_exchange_n(&ap_offered_stack, 0, __ATOMIC_SEQ_CST);

	return taken && wait_for(is_ready, READY_LIMIT_US);
}

static bool start_cpu(uint32_t id, const char *stack)
{
	for (size_t i = 0; i < ARRAY_SIZE(tries); i++)
		if (try_start(id, stack, &tries[i]))
			return true;
	/*
	 * INIT sends the CPU back to waiting for a SIPI, so that it cannot turn up in the next
	 * CPU's place.
	 */
	apic_send(id, ICR_INIT);
	return false;
}

static const char *install_trampoline(void)
{
	char *copy = boot_alloc_low(2 * PAGE_SIZE);
	uintptr_t start = (uintptr_t)trampoline_start;
	uintptr_t target = (uintptr_t)ap_entry;

	if (!copy)
		return NULL;
	memcpy(copy, trampoline_start, (uintptr_t)trampoline_end - start);
	memcpy(copy + ((uintptr_t)trampoline_target - start), &target, sizeof(target));
	memcpy(copy + PAGE_SIZE, kernel_pml4, PAGE_SIZE);
	return copy;
}

const char *smp_start(unsigned limit)
{
	started_ids[0] = apic_id();
	smp_listen();
	for (unsigned i = 0; i < listed; i++) {
		uint32_t id = listed_ids[i];

		if (id == started_ids[0])
			continue;
		found++;
		if (started + failed >= MIN(limit, MAX_CPUS))
			continue;
		if (id > XAPIC_MAX_ID && !apic_is_x2apic()) {
			left_out = "an APIC ID above 254 needs x2APIC mode";
			continue;
		}
		if (!trampoline && !(trampoline = install_trampoline())) {
			left_out = "firmware left no memory below 640 KiB to start them from";
			continue;
		}

		const char *stack = boot_alloc_unzeroed(AP_STACK_SIZE);

		if (!stack || !percpu_create(started))
			return "there is too little memory for this many CPUs; add some, or lower smp=";
		if (start_cpu(id, stack))
			started++;
		else
			failed_ids[failed++] = id;
	}
	return NULL;
}

static void halt_until_init(void *unused)
{
	(void)unused;
	__atomic_store_n(&parked.index, cpu_index(), __ATOMIC_RELEASE);
	for (;;)
		cpu_wait_for_interrupt();
}

void smp_await_restart(void)
{
	resumable_call(halt_until_init, NULL, &parked.stack_pointer);
	parked.index = 0;
	guard_rearm();
	irq_enable();
}

static bool is_parked(void)
{
	return __atomic_load_n(&parked.index, __ATOMIC_ACQUIRE);
}

bool smp_restart(unsigned index)
{
	static char stack[AP_STACK_SIZE] ALIGNED(16);

	return wait_for(is_parked, READY_LIMIT_US) && start_cpu(started_ids[index], stack);
}
