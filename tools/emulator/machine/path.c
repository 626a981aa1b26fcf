/*
 * A path follows jumps and calls up to the first branch whose outcome is unknown. If it leads back
 * to its start when such branches go as they last did, it is a loop: an INT3 is put wherever they
 * could leave it, and the guest runs freely.
 */
#include "tools/emulator/machine/path.h"

#include "tools/emulator/machine/memory.h"
#include "tools/emulator/machine/outcome.h"

#define MAX_STEPS   512
#define MAX_EXITS   16
#define MAX_CALLS   16
#define OPCODE_INT3 0xcc
#define UNKNOWN	    NEVER

struct step {
	uint64_t rip, next;
	uint64_t other; /* where a conditional branch goes if not to `next` */
	uint8_t length;
	uint8_t events; /* a bit for each enum event */
};

struct exit_trap {
	uint64_t rip;
	uint8_t *byte, saved;
};

static struct {
	unsigned length;
	unsigned certain; /* the steps that need no guess */
	bool loops, repeats;
	unsigned trap_count, call_depth, guesses;
	struct exit_trap traps[MAX_EXITS];
	uint64_t returns[MAX_CALLS];
	struct step steps[MAX_STEPS];
} path;

/* Conditional branches that last went against the rule "backwards is taken". */
static uint64_t contrary[256];

static bool conditional_outcome(const struct vcpu *cpu, const struct instruction *instruction,
				uint64_t rip)
{
	uint64_t *memory = &contrary[rip % ARRAY_SIZE(contrary)];
	bool backwards = instruction->immediate < 0;

	if (path.length)
		return backwards != (*memory == rip);

	bool taken = branch_is_taken(instruction, cpu->vmcb->rflags, cpu->gprs[RCX]);

	*memory = taken == backwards ? 0 : rip;
	return taken;
}

static void stop_being_certain(void)
{
	if (path.length && path.certain > path.length)
		path.certain = path.length;
}

/* Fills in where the step goes. False if it cannot be part of this path. */
static bool follow(struct vcpu *cpu, const struct instruction *instruction, struct step *step)
{
	uint64_t after = step->next, target = after + instruction->immediate;

	if (instruction->flow == FLOW_NEXT)
		return true;
	if (instruction->flow == FLOW_REPEAT) {
		path.repeats = !path.length;
		step->next = UNKNOWN;
		return path.repeats;
	}
	step->events |= BIT(EVENT_BRANCHES) | BIT(EVENT_TAKEN);
	switch (instruction->flow) {
	case FLOW_CALL:
		if (path.call_depth == MAX_CALLS)
			return false;
		path.returns[path.call_depth++] = after;
		step->next = target;
		return true;
	case FLOW_JUMP:
		step->next = target;
		return true;
	case FLOW_CONDITIONAL:
		stop_being_certain();
		step->events |= BIT(EVENT_CONDITIONALS);
		step->other = target;
		if (conditional_outcome(cpu, instruction, step->rip)) {
			step->next = target;
			step->other = after;
		} else {
			step->events &= ~BIT(EVENT_TAKEN);
		}
		return ++path.guesses <= MAX_EXITS;
	case FLOW_RETURN:
		if (!path.call_depth)
			break;
		stop_being_certain();
		step->next = path.returns[--path.call_depth];
		return true;
	case FLOW_FAR:
		step->next = UNKNOWN;
		return true;
	default:
		break;
	}
	/* Registers or memory decide, so the target is known only if this is the first step. */
	if (path.length)
		return false;
	if (!branch_target(cpu, instruction, &step->next))
		step->next = UNKNOWN;
	path.guesses = MAX_EXITS + 1;
	return true;
}

static void plan(struct vcpu *cpu)
{
	uint64_t rip = cpu->vmcb->rip;

	path.length = path.call_depth = path.guesses = path.trap_count = 0;
	path.certain = MAX_STEPS;
	path.loops = path.repeats = false;
	while (path.length < MAX_STEPS && rip != UNKNOWN && !path.loops) {
		struct step *step = &path.steps[path.length];
		struct instruction instruction;

		*step = (struct step){rip, UNKNOWN, UNKNOWN, 1, BIT(EVENT_INSTRUCTIONS)};
		if (guest_decode(cpu, rip, &instruction)) {
			step->length = instruction.length;
			step->next = rip + instruction.length;
			step->events |= instruction.locked << EVENT_LOCKED;
			if (!follow(cpu, &instruction, step))
				break;
		}
		path.length++;
		rip = step->next;
		path.loops = rip == cpu->vmcb->rip && !path.call_depth && path.guesses <= MAX_EXITS;
	}
}

static bool lies_on_path(uint64_t rip)
{
	for (unsigned i = 0; i < path.length; i++)
		if (within(rip, path.steps[i].rip, path.steps[i].length))
			return true;
	return false;
}

static bool add_trap(const struct vcpu *cpu, uint64_t rip)
{
	uint8_t *byte = guest_linear(cpu, rip + (in_long_mode(cpu) ? 0 : cpu->vmcb->cs.base), 1, 0);

	if (!byte || lies_on_path(rip))
		return false;
	path.traps[path.trap_count++] = (struct exit_trap){rip, byte, *byte};
	return true;
}

static bool trap_loop_exits(const struct vcpu *cpu)
{
	for (unsigned i = 0; i < path.length; i++) {
		const struct step *step = &path.steps[i];

		if (step->other == UNKNOWN)
			continue;
		/* A branch to the next instruction cannot leave, but neither can its outcome be
		 * seen. */
		if (step->other == step->next ? pmu_needs_outcomes(&cpu->pmu)
					      : !add_trap(cpu, step->other))
			return false;
	}
	return true;
}

static uint64_t events_in(unsigned event, unsigned steps)
{
	uint64_t count = 0;

	for (unsigned i = 0; i < steps; i++)
		count += path.steps[i].events >> event & 1;
	return count;
}

/* How many instructions pass up to and including the nth such event. */
static uint64_t instructions_until(unsigned event, uint64_t n)
{
	uint64_t each_lap = n == NEVER ? 0 : events_in(event, path.length);

	if (!each_lap)
		return NEVER;

	uint64_t instructions = (n - 1) / each_lap * path.length, left = (n - 1) % each_lap + 1;

	for (const struct step *step = path.steps; left; step++, instructions++)
		left -= step->events >> event & 1;
	return instructions;
}

uint64_t path_begin(struct vcpu *cpu, const struct work *limit)
{
	plan(cpu);
	if (path.loops && !trap_loop_exits(cpu)) {
		path.loops = false;
		path.trap_count = 0;
	}
	if (!path.loops)
		path.length = least(path.length, path.certain);

	/* QEMU counts each round of a REP, so its end is found by a trap too. */
	bool open_ended =
		path.loops || (path.repeats && add_trap(cpu, path.steps->rip + path.steps->length));
	uint64_t budget = open_ended ? NEVER : path.length;

	for (unsigned i = 0; i < path.trap_count; i++)
		*path.traps[i].byte = OPCODE_INT3;
	for (unsigned event = EVENT_BRANCHES; event < WORK_KINDS; event++)
		lower(&budget, instructions_until(event, limit->of[event]));
	return budget;
}

static void remove_traps(struct vmcb *vmcb)
{
	for (unsigned i = 0; i < path.trap_count; i++) {
		*path.traps[i].byte = path.traps[i].saved;
		if (vmcb->exit_code == EXIT_SWINT && vmcb->rip == path.traps[i].rip)
			vmcb->exit_code = EXIT_NMI;
	}
}

/* QEMU's count can be off by one at a fault; on a known path, RIP settles it. */
static uint64_t steps_before_fault(uint64_t rip, uint64_t executed)
{
	const uint64_t candidates[] = {executed, executed + 1, executed - 1};

	for (unsigned i = 0; i < (executed ? 3 : 2); i++)
		if (path.steps[candidates[i] % path.length].rip == rip &&
		    (path.loops || candidates[i] < path.length))
			return candidates[i];
	return executed;
}

void path_end(struct vcpu *cpu, uint64_t executed, struct work *work)
{
	uint64_t rip = cpu->vmcb->rip;

	remove_traps(cpu->vmcb);
	if (path.repeats)
		work->of[EVENT_INSTRUCTIONS] = rip != path.steps->rip;
	else if (within(cpu->vmcb->exit_code, EXIT_EXCEPTION, EXIT_INTR - EXIT_EXCEPTION))
		work->of[EVENT_INSTRUCTIONS] = executed = steps_before_fault(rip, executed);
	if (path.repeats || !executed)
		return;

	const struct step *last = &path.steps[(executed - 1) % path.length];

	for (unsigned event = EVENT_BRANCHES; event < WORK_KINDS; event++)
		work->of[event] = executed / path.length * events_in(event, path.length) +
				  events_in(event, executed % path.length);
	if (rip == last->next || last->next == UNKNOWN)
		return;
	if (rip != last->other)
		end_fatally("cannot count the branches near %#lx: the code or its return addresses "
			    "change as it runs",
			    last->rip);
	work->of[EVENT_TAKEN] += last->events & BIT(EVENT_TAKEN) ? -1 : 1;
}
