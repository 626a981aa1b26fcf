#include "arch/x86/smp.h"

#include "arch/x86/apic.h"
#include "arch/x86/guard.h"
#include "arch/x86/interrupts.h"
#include "arch/x86/smp_start.h"
#include "arch/x86/time.h"

#define LOST UINT64_MAX

#define LOAD(variable)	       __atomic_load_n(&(variable), __ATOMIC_ACQUIRE)
#define STORE(variable, value) __atomic_store_n(&(variable), value, __ATOMIC_SEQ_CST)

static struct {
	void (*function)(void *);
	void *argument;
	uint64_t number;
	unsigned cpus;
	unsigned unfinished;
} run;

static struct {
	unsigned arrived;
	unsigned round;
	bool broken;
} barrier;

/* The number of the last run that each CPU finished, or LOST. */
static uint64_t finished_run[MAX_CPUS];
static unsigned lost_cpus;
static PER_CPU(bool, woken);

bool cpu_is_online(unsigned index)
{
	return index < cpu_count() && LOAD(finished_run[index]) != LOST;
}

static void on_wake(struct trap_frame *frame)
{
	if (frame->vector == VECTOR_WAKE)
		*this_cpu(woken) = true;
	apic_eoi();
}

void smp_listen(void)
{
	set_handler(VECTOR_WAKE, on_wake);
	set_handler(VECTOR_ALARM, on_wake);
}

/* A CPU and the boot CPU may race to say whether it finished or was lost. The first one wins. */
static bool settle(unsigned index, uint64_t number, uint64_t outcome)
{
	uint64_t previous = number - 1;

	if (!__atomic_compare_exchange_n(&finished_run[index], &previous, outcome, false,
					 __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST))
		return false;
	if (outcome == LOST)
		__atomic_add_fetch(&lost_cpus, 1, __ATOMIC_SEQ_CST);
	return true;
}

static bool was_last_to_finish(void)
{
	return __atomic_sub_fetch(&run.unfinished, 1, __ATOMIC_SEQ_CST) == 0;
}

static void report(uint64_t number, uint64_t outcome)
{
	if (settle(cpu_index(), number, outcome) && was_last_to_finish())
		apic_send(cpu_apic_id(0), ICR_FIXED | VECTOR_WAKE);
}

void smp_retire(void)
{
	irq_disable();
	report(LOAD(run.number), LOST);
	cpu_halt_forever();
}

/* A CPU starts on the IPI itself, not on seeing the work posted, or the IPI would disturb it. */
void smp_serve(void)
{
	unsigned index = cpu_index();

	for (;;) {
		while (!*this_cpu(woken))
			cpu_wait_for_interrupt();
		*this_cpu(woken) = false;

		uint64_t number = LOAD(run.number);

		if (LOAD(finished_run[index]) == LOST)
			cpu_halt_forever();
		if (LOAD(finished_run[index]) == number)
			continue;
		run.function(run.argument);
		irq_disable();
		report(number, number);
	}
}

static void give_up_on_the_rest(void)
{
	for (unsigned index = 1; index < cpu_count(); index++) {
		if (settle(index, run.number, LOST)) {
			/* INIT stops the CPU at once, so it cannot write into a later run. */
			apic_send(cpu_apic_id(index), ICR_INIT);
			was_last_to_finish();
		}
	}
}

static void wait_for_the_rest(uint64_t timeout_us)
{
	uint64_t deadline = deadline_in_us(timeout_us);

	while (!*this_cpu(woken) || LOAD(run.unfinished)) {
		int64_t left = (int64_t)(deadline - tsc_read());

		if (left <= 0) {
			give_up_on_the_rest();
			break;
		}
		apic_timer_start(VECTOR_ALARM, tsc_to_us((uint64_t)left) + 1, false);
		cpu_wait_for_interrupt();
	}
	guard_rearm();
}

bool smp_run(void (*function)(void *), void *argument, uint64_t timeout_us)
{
	bool interrupts = irq_save();
	unsigned lost_before = LOAD(lost_cpus);

	run.function = function;
	run.argument = argument;
	run.unfinished = run.cpus = cpu_count() - lost_before;
	barrier.arrived = 0;
	barrier.broken = false;
	*this_cpu(woken) = false;
	STORE(run.number, run.number + 1);
	/* One broadcast wakes them all. CPUs that were never started ignore a fixed vector. */
	if (run.cpus > 1)
		apic_send(0, ICR_ALL_BUT_SELF | ICR_FIXED | VECTOR_WAKE);

	function(argument);
	irq_disable();
	if (!was_last_to_finish())
		wait_for_the_rest(timeout_us);
	irq_restore(interrupts);
	return LOAD(lost_cpus) == lost_before;
}

bool smp_barrier(uint64_t timeout_us)
{
	unsigned round = LOAD(barrier.round);

	if (LOAD(barrier.broken))
		return false;
	if (__atomic_add_fetch(&barrier.arrived, 1, __ATOMIC_SEQ_CST) >= run.cpus) {
		STORE(barrier.arrived, 0);
		STORE(barrier.round, round + 1);
		return true;
	}
	uint64_t deadline = deadline_in_us(timeout_us);

	while (LOAD(barrier.round) == round && !LOAD(barrier.broken) &&
	       LOAD(run.unfinished) == run.cpus && !deadline_passed(deadline))
		cpu_pause();
	/* Look again: a CPU may have passed this barrier and finished since the last look. */
	if (LOAD(barrier.round) != round)
		return true;
	STORE(barrier.broken, true);
	return false;
}
