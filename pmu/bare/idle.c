#include "pmu/bare/idle.h"

#include "arch/x86/apic.h"
#include "arch/x86/io.h"
#include "arch/x86/msr.h"
#include "arch/x86/smp.h"
#include "arch/x86/time.h"
#include "pmu/bare/delivery.h"
#include "pmu/bare/pmu.h"

/* We only read these MSRs. A read of the I/O port at base + n asks for C-state action n. */
#define AMD_CSTATE_BASE_ADDR	  0xc0010073
#define AMD_CSTATE_CONFIG	  0xc0010296
#define CSTATE_CONFIG_CC6(action) BIT(6 + 8 * (action))
#define ACTION_ACPI_C2		  1

#define AMD_INT_PENDING_MSG 0xc0010055
#define INT_PENDING_C1E	    (BIT(27) | BIT(28))

/* Oxide measured up to 8 us to wake from CC1, and 20 us or more from CC6. */
#define DEEP_WAKE_US 14
#define WAKE_ROUNDS  (SLEEPS_TO_TELL_DEPTH / 2)

struct sleeper {
	uint16_t port; /* 0 if there is none */
	uint64_t alarm_at;
	volatile uint64_t woken_at;
	bool knows_wake_from_spin;
	int64_t wake_from_spin;
};

static PER_CPU(struct sleeper, sleeper);

const char *idle_name(enum idle_mode mode)
{
	static const char *const names[IDLE_MODES] = {"busy", "hlt", "deep"};

	return names[mode];
}

/* With C1E and erratum 400, the alarm would never come (Linux, arch_post_acpi_subsys_init()). */
static bool halting_stops_the_timer(void)
{
	uint64_t message;

	return erratum(ERRATUM_C1E_STOPS_TIMER) && msr_read(AMD_INT_PENDING_MSG, &message) &&
	       message & INT_PENDING_C1E;
}

enum idle_mode idle_deepest(void)
{
	uint64_t base;
	uint64_t config;

	if (halting_stops_the_timer())
		return IDLE_BUSY;

	if (!runs_on(UARCH_ANY_ZEN) || traits()->shares_cpu ||
	    !msr_read(AMD_CSTATE_BASE_ADDR, &base) || !msr_read(AMD_CSTATE_CONFIG, &config) ||
	    !bits(base, 15, 0) || !(config & CSTATE_CONFIG_CC6(ACTION_ACPI_C2)))
		return IDLE_HLT;
	this_cpu(sleeper)->port = bits(base, 15, 0) + ACTION_ACPI_C2;
	return IDLE_DEEP;
}

static void on_alarm(struct trap_frame *frame)
{
	(void)frame;
	this_cpu(sleeper)->woken_at = tsc_read();
	apic_eoi();
}

void idle_set_alarm(uint64_t microseconds)
{
	/* An alarm that comes before the request stays pending, and ends the sleep at once. */
	irq_disable();
	set_handler(VECTOR_TIMER, on_alarm);
	this_cpu(sleeper)->woken_at = 0;
	apic_timer_start(VECTOR_TIMER, microseconds, false);
	this_cpu(sleeper)->alarm_at = deadline_in_us(microseconds);
}

static void spin_for_alarm(const struct sleeper *state)
{
	uint64_t deadline = state->alarm_at + tsc_from_us(PMI_PATIENCE_US);

	while (!state->woken_at && !deadline_passed(deadline))
		cpu_pause();
}

int64_t idle_enter(enum idle_mode mode)
{
	struct sleeper *state = this_cpu(sleeper);

	if (mode == IDLE_DEEP)
		inb(state->port);
	else if (mode == IDLE_HLT)
		cpu_wait_for_interrupt();
	irq_enable();
	cpu_pause();
	if (mode == IDLE_BUSY)
		spin_for_alarm(state);
	return state->woken_at ? (int64_t)(state->woken_at - state->alarm_at) : INT64_MIN;
}

void idle_until(uint64_t deadline)
{
	enum idle_mode mode = idle_deepest();

	for (int64_t left; (left = (int64_t)(deadline - tsc_read())) > 0;) {
		idle_set_alarm(tsc_to_us(left) + DEEP_WAKE_US);
		idle_enter(mode);
	}
}

/*
 * Takes the quickest of a few wake-ups, since an SMI can slow any one. The timer's own error is
 * alike in every mode, so it cancels when two are compared.
 */
static int64_t quickest_wake(enum idle_mode mode)
{
	int64_t quickest = INT64_MAX;

	for (unsigned round = 0; round < WAKE_ROUNDS; round++) {
		idle_set_alarm(SLEEP_US);

		int64_t delay = idle_enter(mode);

		if (delay != INT64_MIN)
			quickest = MIN(quickest, delay);
	}
	return quickest;
}

bool idle_wakes_slowly(enum idle_mode mode)
{
	struct sleeper *state = this_cpu(sleeper);

	if (mode == IDLE_BUSY)
		return false;
	if (!state->knows_wake_from_spin)
		state->wake_from_spin = quickest_wake(IDLE_BUSY);
	state->knows_wake_from_spin = state->wake_from_spin != INT64_MAX;

	int64_t awake = state->wake_from_spin;
	int64_t asleep = quickest_wake(mode);

	return awake != INT64_MAX && asleep != INT64_MAX &&
	       asleep - awake >= (int64_t)tsc_from_us(DEEP_WAKE_US);
}

/* The threads of a core have consecutive APIC ids. The boot CPU stands for its own core. */
static unsigned leaders_below(unsigned limit)
{
	unsigned threads = 1;
	unsigned leaders = 0;

	if (cpuid(LEAF_AMD_FEATURES, 0).ecx & AMD_ECX_TOPOLOGY)
		threads += bits(cpuid(LEAF_AMD_TOPOLOGY, 0).ebx, 15, 8);
	for (unsigned cpu = 0; cpu < limit; cpu++) {
		bool with_boot_cpu = cpu_apic_id(cpu) / threads == cpu_apic_id(0) / threads;

		leaders += cpu_is_online(cpu) &&
			   (with_boot_cpu ? cpu == 0 : cpu_apic_id(cpu) % threads == 0);
	}
	return leaders;
}

unsigned core_count(void)
{
	return leaders_below(cpu_count());
}

unsigned core_number(void)
{
	return leaders_below(cpu_index());
}

bool leads_one_of_first_cores(unsigned cores)
{
	unsigned before = core_number();

	return before < cores && leaders_below(cpu_index() + 1) > before;
}
