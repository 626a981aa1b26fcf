#include "tools/emulator/machine/spin.h"

#include "tools/emulator/machine/interrupts.h"
#include "tools/emulator/machine/outcome.h"
#include "tools/emulator/machine/run.h"

#define PAUSE_LENGTH 2
#define LONGEST_LAP  500 /* instructions */

/* The wait so far is multiplied by 4 at each skip, or by 5/4 when something is about to happen. */
#define FIRST_SKIP	   4096
#define FIRST_CAREFUL_SKIP 512
#define LONGEST_SKIP	   BIT(23)
/* A user's kernel may calibrate one clock against another, so its timed waits get finer skips. */
#define LONGEST_EARLY_SKIP BIT(18)
#define LATE_SKIP_SHARE	   512
/* A loop that may be counting its laps gets this many skips. After that, its laps really run. */
#define UNTIMED_SKIPS	    16
#define FREE_RUNNING_LENGTH 50000

/* How many more laps may pass unseen by the model, the APIC timer, and the loop's own bound. */
static uint64_t laps_to_skip(struct vcpu *cpu)
{
	const struct spin *spin = &cpu->spin;
	uint64_t lap_ticks = spin->lap.of[EVENT_TICKS], waited = clock_of(cpu) - spin->began;
	uint64_t longest = config->is_pc && spin->reads_clock
				   ? most(LONGEST_EARLY_SKIP, waited / LATE_SKIP_SHARE)
				   : LONGEST_SKIP;
	uint64_t laps = least(3 * waited + FIRST_SKIP, least(longest, LONGEST_SKIP)) / lap_ticks;
	uint64_t until_event = NEVER;
	struct work limit;

	vcpu_horizon(cpu, &limit);
	for (unsigned kind = 0; kind < WORK_KINDS; kind++)
		if (spin->lap.of[kind])
			lower(&until_event, (limit.of[kind] - 1) / spin->lap.of[kind]);
	if (until_event > laps)
		return laps;
	return least(until_event, (waited / 4 + FIRST_CAREFUL_SKIP) / lap_ticks);
}

static bool completes_lap(const struct vcpu *cpu)
{
	const struct spin *spin = &cpu->spin;
	uint64_t length = spin->since_pause.of[EVENT_INSTRUCTIONS];
	uint64_t before = spin->lap.of[EVENT_INSTRUCTIONS];
	/* QEMU 7.2 counts an intercepted RDTSCP as run, which only the tally puts right. */
	bool first_was_overcounted = spin->laps == 1 && spin->reads_clock && before == length + 1;

	return spin->rip == cpu->vmcb->rip && spin->rsp == cpu->gprs[RSP] &&
	       length <= LONGEST_LAP && (!spin->laps || length == before || first_was_overcounted);
}

/*
 * Whether a register counts the laps. In a loop that reads a clock, such a register must have moved
 * by the same step in two laps, although time was skipped only in the second.
 */
static bool register_counts_laps(struct vcpu *cpu)
{
	struct spin *spin = &cpu->spin;
	bool counts = false;

	for (unsigned i = 0; i < GPR_COUNT; i++) {
		uint32_t step = cpu->gprs[i] - spin->gprs[i];

		counts |=
			step && (!spin->reads_clock || (spin->laps == 2 && step == spin->steps[i]));
		spin->gprs[i] = cpu->gprs[i];
		spin->steps[i] = step;
	}
	return counts;
}

/*
 * Whether a counter would show skipped laps. Under Linux, one counter of cycles is the watchdog's,
 * and the kernel's own waits are all timed. In any kernel, a wait on a clock takes the same cycles
 * whether or not its laps run.
 */
static bool pmu_shows_laps(const struct vcpu *cpu)
{
	uint64_t running = cpu->pmu.core.running[in_user(cpu)];

	if (config->is_pc && cpu->spin.reads_clock)
		return pmu_shows_work(&cpu->pmu, in_user(cpu));
	if (!config->runs_linux)
		return running;
	return pmu_counts_work(&cpu->pmu, in_user(cpu)) ||
	       (in_user(cpu) && !cpu->nested.active && (running & (running - 1)));
}

/*
 * pmuprobe's kernel waits up to half a second while counters run: far too long to run lap by lap.
 */
static bool is_own_timed_wait(const struct vcpu *cpu)
{
	return config->runs_own_kernel && cpu->spin.reads_clock &&
	       (!config->runs_linux || cpu->nested.active);
}

static bool is_in_snippet(const struct vcpu *cpu)
{
	return config->measured_from && cpu->vmcb->rip >= config->measured_from;
}

static void begin_wait(struct vcpu *cpu)
{
	cpu->spin = (struct spin){
		.rip = cpu->vmcb->rip,
		.rsp = cpu->gprs[RSP],
		.began = clock_of(cpu),
		.watches_tsc = true,
	};
	for (unsigned i = 0; i < GPR_COUNT; i++)
		cpu->spin.gprs[i] = cpu->gprs[i];
}

void emulate_pause(struct vcpu *cpu)
{
	struct spin *spin = &cpu->spin;

	vcpu_complete(cpu, PAUSE_LENGTH, COST_PAUSE);
	if (is_in_snippet(cpu)) {
		spin->free_running = FREE_RUNNING_LENGTH;
		return;
	}
	if (!completes_lap(cpu)) {
		begin_wait(cpu);
		return;
	}
	spin->laps++;
	spin->lap = spin->since_pause;
	spin->since_pause = (struct work){0};
	spin->watches_tsc = false;
	/* The loop could count its laps in memory too, so no skipped lap may become an event. */
	if (!is_own_timed_wait(cpu))
		spin->counts_laps |= register_counts_laps(cpu) | pmu_shows_laps(cpu);
	if (spin->counts_laps && (config->cpu_count == 1 || spin->laps > UNTIMED_SKIPS)) {
		spin->free_running = FREE_RUNNING_LENGTH;
		return;
	}
	if (nmi_is_due(cpu))
		return;
	cpu->state = VCPU_SPINS;
	cpu->due = clock_of(cpu) + laps_to_skip(cpu) * spin->lap.of[EVENT_TICKS];
	spin->saw_progress = false;
}

void spin_resume(struct vcpu *cpu)
{
	const struct spin *spin = &cpu->spin;
	uint64_t laps = (cpu->due - clock_of(cpu)) / spin->lap.of[EVENT_TICKS];
	struct work skipped = {0};

	/* If the guest may be counting laps, only time passes: the lap merely seems slower. */
	for (unsigned kind = 0; kind < (spin->counts_laps ? EVENT_TICKS + 1 : WORK_KINDS); kind++)
		skipped.of[kind] = laps * spin->lap.of[kind];
	cpu->state = VCPU_RUNS;
	pmu_retire(&cpu->pmu, in_user(cpu), &skipped);
	statistics.skipped_instructions += skipped.of[EVENT_INSTRUCTIONS];
}
