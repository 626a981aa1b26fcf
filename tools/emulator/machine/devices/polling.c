#include "tools/emulator/machine/devices/polling.h"

#include "tools/emulator/machine/memory.h"
#include "tools/emulator/machine/outcome.h"
#include "tools/emulator/machine/run.h"

#define QUICK_READS	  32
#define LONGEST_TIMED_LAP 8000 /* ticks, without the delay */
/* A read of a running counter takes this share of the wait, and so may skew a calibration. */
#define COUNTER_PRECISION  512
#define SLOWEST_COUNTER_US 100

/* The user is told of a wait after MANY_READS, or after SOME_READS if they have taken a second. */
#define MANY_READS	 4096
#define SOME_READS	 64
#define READS_IN_A_LAP	 8	 /* A lap may read this many other addresses in vain. */
#define LONGEST_VAIN_LAP BIT(26) /* instructions */
#define VAIN_READ_US	 50
/* This many laps take over a second, in which any of the PC's timers would have interrupted. */
#define HOPELESS_LAPS 20480
#define STACK_WORDS   16

static struct polling {
	struct streak {
		uint64_t address, reads, began, position;
	} timer, vain;
	unsigned other_reads;
	bool is_told;
	uint64_t all_instructions, fingerprint, equal_laps;
	uint64_t changes_at, delay, all_delays;
} pollings[MAX_CPUS];

/* Returns for how long the streak has lasted. A lap is the difference of two positions. */
static uint64_t extend(struct streak *streak, const struct vcpu *cpu, uint64_t address,
		       uint64_t position, uint64_t longest_lap)
{
	if (!streak->reads || address != streak->address ||
	    position - streak->position > longest_lap)
		*streak = (struct streak){.address = address, .began = clock_of(cpu)};
	streak->reads++;
	streak->position = position;
	return clock_of(cpu) - streak->began;
}

/* The delays halve the time that is left, so the loop sees the change within one quick lap. */
void polling_read_timer(struct vcpu *cpu, uint16_t port, uint64_t changes_at)
{
	struct polling *polling = &pollings[cpu->index];

	/* The read that sees the change ends the wait, and must not be slow. */
	if (changes_at != ALWAYS_CHANGING && polling->changes_at <= clock_of(cpu))
		polling->timer.reads = 0;
	polling->changes_at = changes_at;

	uint64_t waited = extend(&polling->timer, cpu, port, clock_of(cpu) - polling->all_delays,
				 LONGEST_TIMED_LAP);

	polling->equal_laps = 0;
	/* Skipping the laps of a loop with a PAUSE would take it far past the change. */
	if (port != PORT_PM_TIMER && changes_at != NEVER)
		cpu->spin = (struct spin){0};
	if (polling->timer.reads <= QUICK_READS || changes_at == NEVER)
		return;
	if (changes_at == ALWAYS_CHANGING)
		polling->delay = least(waited / COUNTER_PRECISION,
				       microseconds(&cpu->pmu.spec, SLOWEST_COUNTER_US));
	else if (changes_at > clock_of(cpu))
		polling->delay = least(waited / 4, (changes_at - clock_of(cpu)) / 2);
}

/*
 * The fingerprint changes with an interrupt, a sleep, another CPU's work, or a count of the laps in
 * a register or on the stack.
 */
static uint64_t fingerprint_of(const struct vcpu *cpu, uint64_t lap)
{
	uint64_t hash = lap + cpu->woke_at;

	for (unsigned i = 0; i < GPR_COUNT + STACK_WORDS; i++) {
		uint64_t slot = (cpu->gprs[RSP] / 8 + i - GPR_COUNT) * 8;
		const uint64_t *word =
			i < GPR_COUNT ? &cpu->gprs[i] : guest_linear(cpu, slot, 8, 0);

		hash ^= word ? *word : 0;
		hash = random_next(&hash);
	}
	return hash;
}

static bool is_hopeless(struct vcpu *cpu, struct polling *polling)
{
	uint64_t fingerprint = fingerprint_of(cpu, board.instructions - polling->all_instructions);
	bool awaits_timer = (cpu->vmcb->rflags & RFLAGS_IF) && cpu->lapic.timer_due != NEVER;

	if (fingerprint != polling->fingerprint || cpu->spin.reads_clock || awaits_timer)
		polling->equal_laps = 0;
	polling->fingerprint = fingerprint;
	polling->all_instructions = board.instructions;
	cpu->spin.watches_tsc = !cpu->spin.reads_clock;
	return ++polling->equal_laps == HOPELESS_LAPS;
}

void polling_read_in_vain(struct vcpu *cpu, uint64_t address, bool is_memory)
{
	struct polling *polling = &pollings[cpu->index];

	if (polling->vain.reads && address != polling->vain.address &&
	    polling->other_reads++ < READS_IN_A_LAP)
		return;

	uint64_t waited =
		extend(&polling->vain, cpu, address, cpu->pmu.instructions, LONGEST_VAIN_LAP);
	uint64_t reads = polling->vain.reads;

	polling->other_reads = 0;
	polling->is_told &= reads > 1;
	if (!polling->is_told &&
	    (reads >= MANY_READS || (reads >= SOME_READS && waited >= cpu->pmu.spec.tsc_hz))) {
		journal_wait(cpu, address, is_memory);
		polling->is_told = true;
		cpu->spin.reads_clock = false;
	}
	if (reads < MANY_READS)
		return;
	polling->delay = microseconds(&cpu->pmu.spec, VAIN_READ_US);
	if (is_hopeless(cpu, polling))
		end_fatally("CPU %u waits for ever on %s %#lx, at %#lx", cpu->index,
			    is_memory ? "address" : "port", address, cpu->vmcb->rip);
}

void polling_read_device(const struct vcpu *cpu)
{
	pollings[cpu->index].timer.reads = pollings[cpu->index].equal_laps = 0;
}

void polling_forget(const struct vcpu *cpu)
{
	pollings[cpu->index].timer.reads = pollings[cpu->index].vain.reads = 0;
}

uint64_t polling_delay(struct vcpu *cpu)
{
	struct polling *polling = &pollings[cpu->index];
	uint64_t delay = polling->delay;
	struct work limit;

	if (!delay)
		return 0;
	vcpu_horizon(cpu, &limit);
	lower(&delay, limit.of[EVENT_TICKS]);
	polling->all_delays += delay;
	polling->delay = 0;
	return delay;
}
