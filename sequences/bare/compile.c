#include "arch/x86/apic.h"
#include "pmu/bare/delivery.h"
#include "sequences/bare/lane.h"

uint32_t lvtpc_for(enum word word)
{
	if (word == WORD_MASKED)
		return LVT_PARKED;
	return delivery_lvt(word == WORD_NMI ? DELIVERY_NMI : DELIVERY_FIXED);
}

static struct op op_of(const char *routine, uint64_t rcx, uint64_t rax_and_rdx)
{
	return (struct op){.routine = routine, .rcx = rcx, .rax_and_rdx = rax_and_rdx};
}

static struct op lvtpc_op(enum word word)
{
	uintptr_t address = (uintptr_t)apic_mmio_address(APIC_LVTPC);

	if (word == WORD_READ)
		return op_of(address ? op_load : op_rdmsr, address ?: X2APIC_MSR(APIC_LVTPC), 0);
	return op_of(address ? op_store : op_wrmsr, address ?: X2APIC_MSR(APIC_LVTPC),
		     lvtpc_for(word));
}

static struct op op_for(struct lane *lane, const struct step *step)
{
	bool forces = lane->target->can_force;

	switch (step->kind) {
	case STEP_WRMSR:
		return op_of(op_wrmsr, step->number, value_written(lane->target, step));
	case STEP_RDMSR:
		return op_of(op_rdmsr, step->number, 0);
	case STEP_RDPMC:
		return op_of(op_rdpmc, step->number, 0);
	case STEP_LVTPC:
		return lvtpc_op(step->word);
	case STEP_CPUID:
		return op_of(op_cpuid, 0, 0);
	case STEP_FORCED:
		if (step->word == WORD_BRANCH)
			return op_of(forces ? op_forced_branch : op_branch, 0, 0);
		return op_of(forces ? op_forced_nop : op_nop, 0, 0);
	case STEP_PCE:
		return op_of(op_cr4, 0,
			     (cr4_read() & ~CR4_PCE) | (step->word == WORD_ON ? CR4_PCE : 0));
	case STEP_HANDLER:
		return op_of(op_store, (uintptr_t)&lane->handler_work, step->number);
	case STEP_RUN:
		return op_of(op_loop, laps_of(step), 0);
	default:
		return op_of(op_call, (uintptr_t)function_of(step), step->number);
	}
}

static void add(struct lane *lane, struct op op, unsigned step, bool is_the_step)
{
	op.step = (uint8_t)step;
	op.is_the_step = is_the_step;
	lane->ops[lane->op_count++] = op;
}

static void change_rings(struct lane *lane, bool *in_ring3, bool wanted, unsigned step)
{
	if (*in_ring3 != wanted)
		add(lane, op_of(wanted ? op_to_ring3 : op_to_ring0, (uintptr_t)op_to_ring3_done, 0),
		    step, false);
	*in_ring3 = wanted;
}

/* A `cpu` step goes to the lane of the CPU that it leaves, which waits there for its next turn. */
void lane_compile(struct lane *lane, unsigned cpu)
{
	const struct sequence *sequence = lane->sequence;
	unsigned running = 0;
	unsigned last = 0;
	bool in_ring3 = false;

	lane->op_count = 0;
	for (unsigned i = 0; i < sequence->count; i++) {
		const struct step *step = &sequence->steps[i];
		bool stays = step->kind == STEP_CPU && step->number == running;

		if (running == cpu && !stays) {
			change_rings(lane, &in_ring3, step->in_ring3, step->in_ring3 ? i : last);
			add(lane, op_for(lane, step), i, true);
		}
		last = running == cpu || (step->kind == STEP_CPU && step->number == cpu) ? i : last;
		running = step->kind == STEP_CPU ? step->number : running;
	}
	change_rings(lane, &in_ring3, false, last);
	if (lane->target->slack)
		add(lane, op_of(op_loop, lane->target->slack / LOOP_INSTRUCTIONS + 1, 0), last,
		    false);
	add(lane, op_of(op_store, (uintptr_t)&lane->is_recording, 0), last, false);
	add(lane, op_of(op_return, 0, 0), last, false);
}
