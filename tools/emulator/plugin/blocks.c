#include "tools/emulator/plugin/blocks.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tools/emulator/plugin/inspection.h"
#include "tools/emulator/plugin/monitor.h"
#include "tools/emulator/x86/decode.h"
#include "tools/emulator/x86/registers.h"

#define MOST_BLOCKS \
	((MAILBOX_END - MAILBOX_ADDRESS - sizeof(struct mailbox)) / sizeof(struct block))
#define SHORT_JCC 0x70

/* Block 0 stands for none. Block 1 keeps the latest when the others are forgotten. */
enum {
	KEPT_BLOCK = 1,
	FIRST_BLOCK,
};

static uint64_t next_free = FIRST_BLOCK;

void blocks_forget(NOTICE_PARAMETERS)
{
	(void)unused;
	if (mailbox && mailbox->tally.latest) {
		mailbox->blocks[KEPT_BLOCK] = mailbox->blocks[mailbox->tally.latest];
		mailbox->tally.latest = KEPT_BLOCK;
	}
	next_free = FIRST_BLOCK;
}

/* QEMU leaves a block that writes to its own code, and runs the store again as a block of one. */
static bool was_abandoned(const struct block *block, const struct block *next)
{
	return next->instructions == 1 && within(next->start, block->start, block->size) &&
	       next->start % PAGE_SIZE != block->target && block->instructions > 1;
}

/* This is out of line, so that it costs nothing while only the tally is wanted. */
__attribute__((noinline)) static void follow(const struct block *block, const struct block *next,
					     bool as_expected)
{
	trail_follow(&mailbox->trail, &mailbox->tally, block, as_expected, address_in(next, 0));
	if (mailbox->inspection.interest.details)
		inspect_passage(block, as_expected, next);
}

static void block_begins(unsigned cpu, void *index)
{
	struct tally *tally = &mailbox->tally;
	const struct block *block = &mailbox->blocks[tally->latest];
	const struct block *next = &mailbox->blocks[(uint64_t)index];
	uint64_t difference = next->start ^ block->expected;

	(void)cpu;
	if (was_abandoned(block, next)) {
		tally_take_back(tally, next->start - block->start);
		tally->latest = (uint64_t)index;
		return;
	}
	tally->latest = (uint64_t)index;

	bool as_expected = !(block->expects_next_page ? difference % PAGE_SIZE : difference);

	tally_add(tally, block, as_expected);
	if (mailbox->trail.flows)
		follow(block, next, as_expected);
	else if (mailbox->inspection.interest.details)
		inspect_passage(block, as_expected, next);
}

/* The CPU's mode is unknown here, but the bytes of a branch or a REP mean the same in all. */
static struct instruction decode(const struct qemu_instruction *translated)
{
	uint8_t bytes[MAX_INSTRUCTION_LENGTH] = {0};
	size_t size = least(qemu_plugin_insn_size(translated), sizeof(bytes));
	const uint8_t *own = qemu_plugin_insn_data(translated, bytes, size);
	struct instruction instruction;

	if (qemu_plugin_version < 3)
		memcpy(bytes, own, size);
	decode_instruction(bytes, CODE_64_BIT, &instruction);
	instruction.length = size;
	return instruction;
}

static void expect_next_instruction(struct block *block)
{
	block->expected = block->start + block->size;
	block->expects_next_page = block->expected / PAGE_SIZE != block->start / PAGE_SIZE;
}

static void describe_ending(struct block *block, const struct instruction *last)
{
	uint64_t end = block->start + block->size;

	block->last_length = last->length;
	block->target = (end + last->immediate) % PAGE_SIZE;
	block->flow = last->vex ? FLOW_NEXT : last->flow;
	switch (block->flow) {
	case FLOW_NEXT:
		block->ending = last->locked ? ENDS_LOCKED : ENDS_PLAINLY;
		break;
	case FLOW_REPEAT:
		block->ending = ENDS_REPEATING;
		block->expected = end - last->length;
		block->target = block->expected % PAGE_SIZE;
		break;
	case FLOW_CONDITIONAL:
		expect_next_instruction(block);
		block->opcode =
			last->opcode < MAP_0F ? last->opcode : SHORT_JCC | last->opcode % 16;
		block->ending =
			(block->expects_next_page ? last->immediate % PAGE_SIZE : last->immediate)
				? ENDS_CONDITIONAL
				: ENDS_UNDECIDABLE;
		break;
	case FLOW_CALL:
	case FLOW_INDIRECT_CALL:
		block->ending = ENDS_CALLING;
		/*
		 * Only a call to the next instruction goes as expected, so the tally counts those.
		 */
		if (block->flow == FLOW_CALL && !last->immediate)
			expect_next_instruction(block);
		break;
	case FLOW_RETURN:
		block->ending = ENDS_RETURNING;
		break;
	case FLOW_FAR:
		block->ending = ENDS_FAR;
		break;
	default:
		block->ending = ENDS_JUMPING;
	}
}

static struct block *begin_block(struct qemu_instruction *first)
{
	uint64_t index = next_free++;

	if (index == MOST_BLOCKS) {
		fputs("pmuprobe's plugin has no room for more of the guest's code\n", stderr);
		abort();
	}
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	qemu_plugin_register_vcpu_insn_exec_cb(first, block_begins, CALLBACK_READS_NO_REGISTERS,
					       (void *)index);
	mailbox->blocks[index] =
		(struct block){.start = (uint64_t)qemu_plugin_insn_haddr(first),
			       .page = (int64_t)qemu_plugin_insn_vaddr(first) >> PAGE_SHIFT};
	return &mailbox->blocks[index];
}

/*
 * Some versions of QEMU list an instruction that they took back because it crosses a page. Its
 * hook never runs, so as a block of its own it is never counted.
 */
static bool may_be_taken_back(const struct qemu_instruction *instruction)
{
	return qemu_plugin_insn_vaddr(instruction) % PAGE_SIZE > PAGE_SIZE - MAX_INSTRUCTION_LENGTH;
}

/* Whether the next instruction, fences aside, uses the memory that this CLFLUSH names. */
static bool is_used_next(const struct qemu_instruction *at, const struct instruction *flush)
{
	const uint8_t *code = qemu_plugin_insn_haddr(at);
	uint64_t room = PAGE_SIZE - (uint64_t)code % PAGE_SIZE, end = flush->length;
	struct instruction next;

	do {
		uint8_t bytes[MAX_INSTRUCTION_LENGTH] = {0};

		if (!code || end >= room)
			return false;
		memcpy(bytes, code + end, least(room - end, sizeof(bytes)));
		decode_instruction(bytes, CODE_64_BIT, &next);
		end += next.length;
	} while (is_fence(&next));

	int64_t moved = next.base == RIP_RELATIVE ? end - flush->length : 0;

	return next.has_memory && memory_use(&next) && !is_flush(&next) &&
	       next.segment == flush->segment && next.base == flush->base &&
	       next.index == flush->index && next.scale == flush->scale &&
	       next.displacement + moved == flush->displacement;
}

/* The emulator carries out most far branches itself, so none counts as a load or a store. */
static void hook_accesses(struct qemu_instruction *at, const struct instruction *instruction,
			  const struct block *block)
{
	if (is_flush(instruction))
		inspect_flush(at, is_used_next(at, instruction));
	else if (instruction->flow != FLOW_FAR || instruction->vex)
		inspect_accesses(at, block - mailbox->blocks, block->size);
}

static void hook_blocks(struct qemu_block *translated, enum hooks hooks)
{
	size_t count = qemu_plugin_tb_n_insns(translated);
	struct block *block = NULL;

	for (size_t i = 0; i < count; i++) {
		struct qemu_instruction *at = qemu_plugin_tb_get_insn(translated, i);
		struct instruction instruction = decode(at);

		if (!block || block->ending || (i == count - 1 && may_be_taken_back(at)))
			block = begin_block(at);
		if (hooks == HOOKS_ACCESSES)
			hook_accesses(at, &instruction, block);
		block->size += instruction.length;
		block->instructions++;
		describe_ending(block, &instruction);
	}
}

static void stop_after(unsigned cpu, void *unused)
{
	(void)cpu, (void)unused;
	if (mailbox->stops_after_xsetbv)
		monitor_stop_guest();
}

/* XSETBV always ends one of QEMU's blocks. */
static void hook_xsetbv(struct qemu_block *translated)
{
	struct qemu_instruction *last =
		qemu_plugin_tb_get_insn(translated, qemu_plugin_tb_n_insns(translated) - 1);
	struct instruction instruction = decode(last);

	if (is_xsetbv(&instruction))
		qemu_plugin_register_vcpu_insn_exec_cb(last, stop_after,
						       CALLBACK_READS_NO_REGISTERS, NULL);
}

void blocks_instrument(struct qemu_block *translated, enum hooks hooks)
{
	if (mailbox->needs_xsetbv_hook)
		hook_xsetbv(translated);
	if (hooks != HOOKS_NONE)
		hook_blocks(translated, hooks);
}
