#include "tools/emulator/machine/run.h"

#include "tools/emulator/machine/exits.h"
#include "tools/emulator/machine/interrupts.h"
#include "tools/emulator/machine/path.h"
#include "tools/emulator/machine/tagging.h"
#include "tools/emulator/machine/world.h"

void vcpu_expire_timer(struct vcpu *cpu)
{
	if (cpu->lapic.timer_due <= clock_of(cpu))
		lapic_timer_expire(&cpu->lapic, clock_of(cpu));
}

void vcpu_horizon(struct vcpu *cpu, struct work *limit)
{
	uint64_t timer_due = cpu->lapic.timer_due;

	pmu_horizon(&cpu->pmu, in_user(cpu), limit);
	lower(&limit->of[EVENT_TICKS], timer_due > clock_of(cpu) ? timer_due - clock_of(cpu) : 1);
}

/* CR8 lives in the VMCB while the guest runs. */
static void load_controls(struct vcpu *cpu)
{
	struct vmcb *vmcb = cpu->vmcb;

	vmcb->interrupt_control =
		V_INTR_MASKING | field(cpu->lapic.registers[LAPIC_TPR], PRIORITY_CLASS);
	vmcb->intercept_cr = 0;
	vmcb->intercepts = STANDING_INTERCEPTS & ~cpu->hand_over;
	if (!cpu->spin.free_running)
		vmcb->intercepts |= INTERCEPT(EXIT_PAUSE);
	if (cpu->spin.watches_tsc)
		vmcb->intercepts |= INTERCEPT(EXIT_RDTSC);
}

static void store_controls(struct vcpu *cpu, uint64_t executed)
{
	uint32_t *tpr = &cpu->lapic.registers[LAPIC_TPR];
	uint64_t cr8 = cpu->vmcb->interrupt_control & V_TPR;

	if (cr8 != field(*tpr, PRIORITY_CLASS))
		*tpr = with_field(0, PRIORITY_CLASS, cr8);
	/* QEMU 7.2 reports the shadow at an exit, but forgets it at the next entry. */
	cpu->shadow = cpu->vmcb->interrupt_shadow || (cpu->shadow && !executed);
	cpu->vmcb->interrupt_shadow = 0;
	cpu->hand_over = 0;
	cpu->spin.free_running = 0;
}

/* QEMU delivers the event, with any double or triple fault that follows, and runs one instruction.
 */
static void hand_over_event(struct vcpu *cpu)
{
	struct work work = {0};

	cpu->vmcb->intercept_exceptions = 0;
	work.of[EVENT_TICKS] = work.of[EVENT_INSTRUCTIONS] = world_run(cpu, 1);
	cpu->vmcb->intercept_exceptions = UINT32_MAX;
	cpu->hands_over_event = false;
	store_controls(cpu, 1);
	vcpu_retire(cpu, false, &work);
}

static void run_instructions(struct vcpu *cpu, uint64_t budget)
{
	bool user = in_user(cpu), returns = cpu->hand_over == INTERCEPT(EXIT_IRET);
	bool traced = pmu_needs_branches(&cpu->pmu, user) ||
		      (config->always_trace && pmu_is_counting(&cpu->pmu, user));
	struct work limit, work = {0};

	if (pmu_wants_tag(&cpu->pmu))
		tag_next_instruction(cpu);
	vcpu_horizon(cpu, &limit);
	lower(&budget, least(limit.of[EVENT_TICKS], limit.of[EVENT_INSTRUCTIONS]));
	if (cpu->spin.free_running)
		lower(&budget, cpu->spin.free_running);
	if (cpu->shadow || cpu->hand_over)
		budget = 1;
	if (traced)
		lower(&budget, path_begin(cpu, &limit));

	uint64_t executed = world_run(cpu, budget);

	work.of[EVENT_TICKS] = work.of[EVENT_INSTRUCTIONS] = executed;
	if (traced)
		path_end(cpu, executed, &work);
	store_controls(cpu, executed);
	vcpu_retire(cpu, user, &work);
	if (returns && executed)
		pmu_iret_done(&cpu->pmu, in_user(cpu));
}

void run_once(struct vcpu *cpu, uint64_t most_ticks)
{
	vcpu_expire_timer(cpu);
	load_controls(cpu);
	if (!cpu->shadow && !cpu->hand_over && !cpu->hands_over_event)
		deliver_pending_interrupt(cpu);
	if (cpu->hands_over_event)
		hand_over_event(cpu);
	else
		run_instructions(cpu, most_ticks);
	handle_exit(cpu);
}
