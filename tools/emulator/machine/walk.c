#include "tools/emulator/machine/walk.h"

#include "lib/string.h"
#include "tools/emulator/machine/gates.h"
#include "tools/emulator/machine/mailbox.h"
#include "tools/emulator/machine/memory.h"
#include "tools/emulator/machine/tally.h"

#define LONGEST_PATH 128

/* CPUID exits in every ring, and no version of QEMU counts it as run when it does. */
static const uint8_t trap_code[] = {0x0f, 0xa2};

/* Instructions that run in a row. Only the last may be a branch or locked, and a REP stands alone.
 */
static struct path {
	uint64_t rips[LONGEST_PATH], end;
	unsigned length;
	struct instruction last;
	bool loops;
	uint8_t *trap; /* While a loop runs, trap_code lies here, at the loop's way out. */
	uint8_t covered[sizeof(trap_code)];
} path;

static void plan(const struct vcpu *cpu, uint64_t rip, uint64_t longest)
{
	path.length = 0;
	do {
		struct instruction next = {0};
		bool known = guest_decode(cpu, rip, &next);

		if (path.length && (!known || next.flow == FLOW_REPEAT))
			break;
		path.rips[path.length++] = rip;
		path.last = next;
		path.end = rip += next.length;
		if (!known)
			break;
	} while (path.length < least(longest, LONGEST_PATH) && path.last.flow == FLOW_NEXT &&
		 !path.last.locked);
}

/* Whether the path leads back to its start, and the guest cannot leave it without an exit. */
static bool close_loop(const struct vcpu *cpu)
{
	if (mailbox->trail.flows || path.end + path.last.immediate != path.rips[0])
		return false;
	if (path.last.flow != FLOW_CONDITIONAL)
		return path.last.flow == FLOW_JUMP;
	path.trap = guest_linear(cpu, linear_rip(cpu, path.end), sizeof(trap_code), 0);
	if (path.trap) {
		memcpy(path.covered, path.trap, sizeof(trap_code));
		memcpy(path.trap, trap_code, sizeof(trap_code));
	}
	return path.trap;
}

uint64_t walk_begin(struct vcpu *cpu, uint64_t budget)
{
	plan(cpu, cpu->vmcb->rip, budget);
	cpu->in_repeat = path.last.flow == FLOW_REPEAT;
	path.loops = budget > path.length && close_loop(cpu);
	return path.loops ? budget : least(budget, most(path.length, rounds_ahead(cpu)));
}

static void remove_trap(struct vcpu *cpu)
{
	if (!path.trap)
		return;
	memcpy(path.trap, path.covered, sizeof(trap_code));
	path.trap = NULL;
	if (cpu->vmcb->exit_code == EXIT_CPUID && cpu->vmcb->rip == path.end)
		cpu->vmcb->exit_code = EXIT_NMI;
}

/* QEMU counts some of the instructions that exit, although they have not run. */
static uint64_t without_unfinished(const struct vcpu *cpu, uint64_t counted)
{
	if (may_follow_a_block(cpu->vmcb->exit_code))
		return counted;
	for (unsigned at = 0; at < path.length; at++)
		if (path.rips[at] == cpu->vmcb->rip)
			return path.loops ? counted - (counted - at) % path.length : at;
	return counted;
}

static bool fell_through(const struct vcpu *cpu)
{
	return path.last.flow == FLOW_CONDITIONAL && cpu->vmcb->rip == path.end &&
	       (path.last.immediate ||
		!branch_was_taken(&path.last, cpu->vmcb->rflags, cpu->gprs[RCX]));
}

static void follow_branch(const struct vcpu *cpu)
{
	if (mailbox->trail.flows & BIT(path.last.flow))
		trail_add(&mailbox->trail,
			  (struct trail_step){{linear_rip(cpu, path.rips[path.length - 1]), 0},
					      {linear_rip(cpu, cpu->vmcb->rip), 0},
					      path.length,
					      path.last.flow,
					      false});
}

struct work walk_end(struct vcpu *cpu, uint64_t counted)
{
	uint64_t handler;

	remove_trap(cpu);
	/* QEMU has delivered the interruption, and what ran was the handler's first instruction. */
	if (cpu->hand_over == HAND_OVER_INTERRUPTION &&
	    gate_handler(cpu, cpu->handed_over.vector, &handler))
		plan(cpu, handler, 1);
	counted = without_unfinished(cpu, counted);
	cpu->in_repeat = path.last.flow == FLOW_REPEAT && cpu->vmcb->rip == path.rips[0];
	if (path.last.flow == FLOW_REPEAT)
		return (struct work){
			{[EVENT_TICKS] = counted, [EVENT_INSTRUCTIONS] = !cpu->in_repeat}};

	uint64_t laps = counted / path.length;
	uint64_t branches = path.last.flow == FLOW_NEXT ? 0 : laps;
	uint64_t taken = branches ? branches - fell_through(cpu) : 0;

	if (taken)
		follow_branch(cpu);
	if (cpu->pmu.core.misses_calls_to_next && path.last.flow == FLOW_CALL &&
	    !path.last.immediate)
		branches = 0;
	return (struct work){{
		[EVENT_TICKS] = counted,
		[EVENT_INSTRUCTIONS] = counted,
		[EVENT_BRANCHES] = branches,
		[EVENT_CONDITIONALS] = path.last.flow == FLOW_CONDITIONAL ? laps : 0,
		[EVENT_TAKEN] = taken,
		[EVENT_LOCKED] = path.last.locked ? laps : 0,
	}};
}
