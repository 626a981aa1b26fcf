#include "tools/emulator/machine/pace.h"

#include "tools/emulator/machine/interrupts.h"

/* At 3 GHz this gives 15 billion instructions a second, like a core with an IPC of 3 at 5 GHz. */
#define INSTRUCTIONS_PER_TICK 5
/* After an RDTSC, this many instructions take a tick each, which saves exits. */
#define AFTER_READING_TSC 50000

/* In one spell of every eight, each MSR that the NMI handler uses takes 1, 2 or 4 microseconds. */
#define ACCESSES_IN_A_SPELL 1024
#define SPELLS		    8
#define SLOW_SPELL	    1
#define DELAYS		    3

/*
 * Whether the CPU may run several instructions in a tick. Not while skid or a latency of PEBS, LBR
 * or IBS is running: those are given in ticks, but meant as instructions.
 */
static bool may_race(const struct vcpu *cpu)
{
	const struct pmu *pmu = &cpu->pmu;

	return cpu->pace.in_program && in_user(cpu) && !cpu->shadow && !cpu->hand_over &&
	       !pmu->core.in_flight && !pmu->pebs.sampling && !pmu->lbr.recording && !pmu->ibs.busy;
}

static void stretch(uint64_t *ticks)
{
	*ticks = least(*ticks, NEVER / INSTRUCTIONS_PER_TICK) * INSTRUCTIONS_PER_TICK;
}

void pace_begin(struct vcpu *cpu, struct work *limit, uint64_t *budget)
{
	struct pace *pace = &cpu->pace;

	pace->speed = 1;
	if (!config->runs_linux || !cpu->pmu.faults.noisy)
		return;
	if (in_user(cpu) || cpu->nested.active)
		pace->in_program = !cpu->nested.active && pmu_counts_work(&cpu->pmu, true);
	if (!may_race(cpu))
		return;
	/* Within a run the TSC is QEMU's, so a guest at full speed would later see it go back. */
	if (cpu->vmcb->exit_code == EXIT_RDTSC) {
		lower(budget, AFTER_READING_TSC);
		return;
	}
	cpu->vmcb->intercepts |= INTERCEPT(EXIT_RDTSC);
	pace->speed = INSTRUCTIONS_PER_TICK;
	stretch(&limit->of[EVENT_TICKS]);
	stretch(budget);
}

void pace_end(struct vcpu *cpu, struct work *work)
{
	struct pace *pace = &cpu->pace;
	uint64_t ticks = work->of[EVENT_TICKS] + pace->carried;

	if (pace->speed == 1)
		return;
	work->of[EVENT_TICKS] = ticks / pace->speed;
	pace->carried = ticks % pace->speed;
}

void pace_delay_handler(struct vcpu *cpu)
{
	struct pace *pace = &cpu->pace;

	if (!pace->in_program || cpu->vmcb->exit_code != EXIT_MSR || !*nmi_blocking(cpu) ||
	    pace->handler_accesses++ / ACCESSES_IN_A_SPELL % SPELLS != SLOW_SPELL)
		return;

	uint64_t delay = microseconds(&cpu->pmu.spec, BIT(config->choice.seed % DELAYS));

	pmu_retire(&cpu->pmu, false, &(struct work){{[EVENT_TICKS] = delay}});
}
