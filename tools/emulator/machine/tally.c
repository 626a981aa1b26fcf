#include "tools/emulator/machine/tally.h"

#include "tools/emulator/machine/mailbox.h"
#include "tools/emulator/machine/memory.h"

/* With fewer events than this to go, a REP is decoded, or it would exit every few rounds. */
#define NEAR_LIMIT 256

uint64_t rounds_ahead(struct vcpu *cpu)
{
	struct instruction instruction;

	if (!cpu->in_repeat || !guest_decode(cpu, cpu->vmcb->rip, &instruction) ||
	    !repeats_to_the_end(&instruction))
		return 0;
	return cpu->gprs[RCX] & low_bits(instruction.address_size * UINT64_C(8));
}

uint64_t tally_budget(struct vcpu *cpu, const struct work *limit)
{
	uint64_t events = NEVER;

	/* No instruction makes more than one event of a kind. */
	for (unsigned kind = EVENT_INSTRUCTIONS; kind < WORK_KINDS; kind++)
		lower(&events, limit->of[kind]);
	if (events < NEAR_LIMIT)
		events = most(events, rounds_ahead(cpu));
	return least(events, limit->of[EVENT_TICKS]);
}

bool may_follow_a_block(uint64_t exit)
{
	return exit == EXIT_NMI || exit == EXIT_VINTR || exit == EXIT_NESTED_FAULT ||
	       exit == EXIT_EXCEPTION + VECTOR_PF || exit == EXIT_EXCEPTION + VECTOR_DB;
}

static bool went_as_expected(const struct vcpu *cpu, const struct block *block, uint64_t offset)
{
	bool ambiguous = block->ending != ENDS_REPEATING && block->target == offset;
	const struct instruction branch = {.opcode = block->opcode, .address_size = code_size(cpu)};

	if (block->ending == ENDS_CALLING)
		return block->expected;
	if (block->expected % PAGE_SIZE != offset)
		return false;
	return !ambiguous || !branch_was_taken(&branch, cpu->vmcb->rflags, cpu->gprs[RCX]);
}

/* Adds the block in which the run ended, unless it was cut short. Returns QEMU's excess count. */
static uint64_t add_latest(struct vcpu *cpu, struct tally *tally, uint64_t counted)
{
	struct block block = mailbox->blocks[tally->latest];
	uint64_t offset = linear_rip(cpu, cpu->vmcb->rip) % PAGE_SIZE;
	uint64_t into_block = (offset - block.start) % PAGE_SIZE;
	bool all_counted = counted >= tally->instructions + block.instructions;

	cpu->in_repeat = false;
	if (into_block < block.size && !(all_counted && may_follow_a_block(cpu->vmcb->exit_code))) {
		tally_take_back(tally, into_block);
		return all_counted && into_block + block.last_length == block.size;
	}

	bool as_expected = went_as_expected(cpu, &block, offset);

	/* The flags that decided the branch are still in RFLAGS. */
	if (block.ending == ENDS_UNDECIDABLE)
		block.ending = ENDS_CONDITIONAL;
	tally_add(tally, &block, as_expected);
	if (mailbox->trail.flows)
		trail_follow(&mailbox->trail, tally, &block, as_expected,
			     (struct code_address){.linear = linear_rip(cpu, cpu->vmcb->rip)});
	if (mailbox->inspection.interest.details)
		mailbox_transfer(REQUEST_END_BLOCK, 0, offset, as_expected);
	cpu->in_repeat = block.ending == ENDS_REPEATING && as_expected;
	return 0;
}

struct work tally_work(struct vcpu *cpu, bool user, uint64_t counted)
{
	struct tally *tally = &mailbox->tally;
	struct work work;

	mailbox->inspection.is_running = false;
	if (tally->latest)
		counted -= add_latest(cpu, tally, counted);
	if (tally->doubted)
		counters_doubt(&cpu->pmu, user, tally->doubted);
	tally_details(tally, work.of);
	work.of[EVENT_TICKS] = counted;
	work.of[EVENT_INSTRUCTIONS] = counted - tally->went_as_expected[ENDS_REPEATING];
	work.of[EVENT_BRANCHES] = sum_of_details(work.of, BRANCH_DETAILS);
	work.of[EVENT_CONDITIONALS] = tally_conditionals(tally);
	work.of[EVENT_TAKEN] = work.of[EVENT_BRANCHES] - work.of[DETAIL_NOT_TAKEN];
	work.of[EVENT_LOCKED] = tally->ended[ENDS_LOCKED];
	if (cpu->pmu.core.misses_calls_to_next)
		work.of[EVENT_BRANCHES] -= tally->went_as_expected[ENDS_CALLING];
	*tally = (struct tally){0};
	return work;
}
