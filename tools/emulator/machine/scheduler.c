#include "tools/emulator/machine/scheduler.h"

#include "tools/emulator/machine/outcome.h"
#include "tools/emulator/machine/run.h"
#include "tools/emulator/machine/sleep.h"

/* How far a CPU may get ahead of the others, in ticks. */
#define QUANTUM UINT64_C(250000)
/* Spinning CPUs come last, so that a barrier is polled once it has opened and not at each arrival.
 */
#define SPIN_HANDICAP (2 * QUANTUM)

/* Before a hurried IPI its sender runs on, to drop its locks. The receiver then gets a short turn.
 */
#define SENDERS_GRACE 2000
#define HURRIED_TURN  20000

bool scheduler_hurries_ipis;
static uint64_t turn_end;
static struct vcpu *hurried;

static uint64_t rank_of(const struct vcpu *cpu)
{
	if (cpu->state == VCPU_RUNS)
		return clock_of(cpu);
	return cpu->state == VCPU_SPINS ? cpu->due + SPIN_HANDICAP : cpu->due;
}

void scheduler_wake(struct vcpu *cpu, uint64_t now)
{
	if (cpu->state == VCPU_AWAITS_SIPI)
		return;
	lower(&cpu->due, most(clock_of(cpu), now));
	/*
	 * A sleeping CPU runs next, or on waking it would see what its waker does only much later.
	 */
	lower(&turn_end, cpu->state == VCPU_SLEEPS ? now : now + QUANTUM);
	if (scheduler_hurries_ipis && cpu->state == VCPU_RUNS &&
	    clock_of(cpu) < now + 2 * QUANTUM) {
		hurried = cpu;
		lower(&turn_end, now + SENDERS_GRACE);
	}
}

/*
 * What a waiting CPU waits for may have been stored at any time in the turn that began at `since`.
 * So the CPU wakes at `since`: it is never late, and waiting adds nothing to the slowest clock.
 */
static void announce_progress(const struct vcpu *worker, uint64_t since)
{
	for_each_vcpu(cpu)
	{
		if (cpu->state == VCPU_SPINS && cpu != worker && !cpu->spin.saw_progress) {
			cpu->spin.saw_progress = true;
			scheduler_wake(cpu, since);
		} else if (cpu->state == VCPU_SLEEPS && sleep_monitor_fired(cpu)) {
			scheduler_wake(cpu, since);
		}
	}
}

static struct vcpu *next_turn(void)
{
	struct vcpu *first = hurried;
	uint64_t first_rank = NEVER, second_rank = NEVER;

	if (first) {
		hurried = NULL;
		turn_end = clock_of(first) + HURRIED_TURN;
		return first;
	}
	for_each_vcpu(cpu)
	{
		uint64_t rank = rank_of(cpu);

		if (rank < first_rank) {
			second_rank = first_rank;
			first_rank = rank;
			first = cpu;
		} else {
			lower(&second_rank, rank);
		}
	}
	if (!first)
		end_fatally("every CPU is halted with nothing to wake it; CPU 0 is at %#lx",
			    vcpus->vmcb->rip);
	turn_end = second_rank == NEVER ? NEVER : second_rank + QUANTUM;
	return first;
}

void scheduler_run(void)
{
	for (;;) {
		struct vcpu *cpu = next_turn();

		if (cpu->state == VCPU_SPINS)
			spin_resume(cpu);
		else if (cpu->state == VCPU_SLEEPS)
			sleep_resume(cpu);
		if (cpu->state != VCPU_RUNS)
			continue;

		uint64_t began = clock_of(cpu), laps = cpu->spin.laps;

		vcpu_make_current(cpu);
		while (cpu->state == VCPU_RUNS && clock_of(cpu) < turn_end) {
			run_once(cpu, turn_end - clock_of(cpu));
			if (board.notes.have_grown)
				outcome_report_notes();
		}
		if (cpu->state != VCPU_SPINS || !laps || cpu->spin.laps != laps + 1)
			announce_progress(cpu, began);
	}
}
