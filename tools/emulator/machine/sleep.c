#include "tools/emulator/machine/sleep.h"

#include "tools/emulator/machine/devices/pc.h"
#include "tools/emulator/machine/interrupts.h"
#include "tools/emulator/machine/memory.h"
#include "tools/emulator/machine/run.h"

#define MONITOR_LENGTH 3

static bool takes_fixed_interrupts(const struct vcpu *cpu)
{
	return cpu->wakes_with_if_clear || (cpu->vmcb->rflags & RFLAGS_IF) || cpu->nested.active;
}

bool sleep_monitor_fired(const struct vcpu *cpu)
{
	return cpu->sleep == SLEEP_MWAIT &&
	       (!cpu->monitored || *cpu->monitored != cpu->monitored_value);
}

static bool has_reason_to_wake(const struct vcpu *cpu)
{
	return nmi_is_due(cpu) || sleep_monitor_fired(cpu) || cpu->hand_over ||
	       (vector_due(cpu) && takes_fixed_interrupts(cpu));
}

static void plan_wakeup(struct vcpu *cpu)
{
	uint32_t timer = cpu->lapic.registers[LAPIC_LVT_TIMER];
	/* A periodic timer that cannot wake the CPU would keep a dead guest going for ever. */
	bool timer_wakes = takes_fixed_interrupts(cpu) && !(timer & LVT_MASKED) &&
			   lapic_would_interrupt(&cpu->lapic, field(timer, LVT_VECTOR));

	cpu->due = least(pmu_next_wakeup(&cpu->pmu), timer_wakes ? cpu->lapic.timer_due : NEVER);
	if (is_pc)
		lower(&cpu->due, pc_due(cpu));
	cpu->due = most(cpu->due, clock_of(cpu));
}

void sleep_begin(struct vcpu *cpu, enum sleep kind, bool wakes_with_if_clear)
{
	cpu->sleep = kind;
	cpu->wakes_with_if_clear = wakes_with_if_clear;
	if (has_reason_to_wake(cpu))
		return;
	cpu->state = VCPU_SLEEPS;
	/* A loop that sleeps is no busy wait, even with a PAUSE in it. */
	cpu->spin = (struct spin){0};
	pmu_sleep(&cpu->pmu, cpu->vmcb->rip - (kind == SLEEP_MWAIT ? MONITOR_LENGTH : 1));
	plan_wakeup(cpu);
}

/*
 * A sibling that has already woken still counts if it woke after `since`, when this CPU's sleep
 * began.
 */
static bool asks_for_cc6(const struct vcpu *thread, uint64_t since)
{
	return thread->state == VCPU_AWAITS_SIPI ||
	       (thread->sleep != SLEEP_MWAIT &&
		(thread->state == VCPU_SLEEPS || thread->woke_at > since));
}

static bool core_asks_for_cc6(const struct vcpu *cpu)
{
	const struct vcpu *thread = cpu;

	while (thread > vcpus && thread[-1].core == cpu->core)
		thread--;
	for (; thread < vcpus + config->cpu_count && thread->core == cpu->core; thread++)
		if (!asks_for_cc6(thread, cpu->pmu.power.sleep_began))
			return false;
	return true;
}

void sleep_resume(struct vcpu *cpu)
{
	pmu_idle(&cpu->pmu, cpu->due - clock_of(cpu), core_asks_for_cc6(cpu));
	vcpu_expire_timer(cpu);
	if (!has_reason_to_wake(cpu)) {
		plan_wakeup(cpu);
		return;
	}
	cpu->state = VCPU_RUNS;
	cpu->woke_at = clock_of(cpu);
	pmu_wake(&cpu->pmu);
}

void emulate_monitor(struct vcpu *cpu)
{
	cpu->monitored = guest_linear(cpu, cpu->gprs[RAX] & ~UINT64_C(7), 8, 0);
	cpu->monitored_value = cpu->monitored ? *cpu->monitored : 0;
	vcpu_complete(cpu, MONITOR_LENGTH, COST_SIMPLE);
}

void emulate_mwait(struct vcpu *cpu)
{
	vcpu_complete(cpu, MONITOR_LENGTH, COST_SIMPLE);
	sleep_begin(cpu, SLEEP_MWAIT, cpu->gprs[RCX] & MWAIT_WAKES_WITH_IF_CLEAR);
}
