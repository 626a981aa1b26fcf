/*
 * What the emulator and its QEMU plugin share, in QEMU's memory. The plugin does two things that
 * code inside QEMU cannot: it sees every block of guest code that runs, and it reaches the host's
 * file descriptors.
 */
#pragma once

#include "tools/emulator/details.h"
#include "tools/emulator/plugin/trail.h"
#include "tools/emulator/x86/operands.h"
#include "tools/emulator/x86/registers.h"

#define EMULATOR_ADDRESS 0x70000000
#define MAILBOX_ADDRESS	 0x75000000
#define MAILBOX_END	 0x80000000

/* What the last instruction of a block is. No other instruction of a block is any of these. */
enum ending {
	ENDS_PLAINLY,
	ENDS_LOCKED,
	ENDS_JUMPING, /* These four are the branches that are always taken. */
	ENDS_CALLING,
	ENDS_RETURNING,
	ENDS_FAR,
	ENDS_CONDITIONAL, /* `expected` is where the branch goes if it is not taken. */
	ENDS_UNDECIDABLE, /* The branch is conditional, and both ways lead to the same offset. */
	ENDS_REPEATING, /* The block is one round of a REP. `expected` is where the next starts. */
	ENDINGS,
};

/*
 * A block is instructions that run from first to last unless one faults. QEMU shares a translation
 * among all mappings of a page, so code is known by its address on the host. That address shares
 * only the offset in the page with the guest's.
 */
struct block {
	uint64_t start, expected;
	uint16_t size, instructions;
	uint16_t target; /* A direct branch goes to this offset in a page. */
	uint8_t last_length, ending;
	uint8_t opcode; /* A conditional branch has this opcode, in its short form. */
	/*
	 * `expected` is in the next page, which may lie anywhere on the host, so only its offset
	 * counts.
	 */
	bool expects_next_page;
	uint8_t flow;	   /* This is the last instruction's `enum flow`. */
	int64_t page : 40; /* The guest had the block in this page when QEMU translated it. */
};

/* An instruction that uses memory is known by its block's index and its offset there. */
#define ACCESSOR_BLOCK	BITS(63, 16)
#define ACCESSOR_OFFSET BITS(15, 0)

/* A block is added once the next has begun, which shows how it ended. */
struct tally {
	uint64_t instructions;
	uint64_t ended[ENDINGS], went_as_expected[ENDINGS];
	uint64_t latest; /* This block has begun and is not yet added; 0 means none. */
	/* The rest is kept only while the model asks for details. */
	uint64_t accessor, use; /* This instruction was the last to use memory, and in this way. */
	uint64_t by_use[(USE_LOAD | USE_STORE) + 1];
	uint64_t simulated[DETAILS_END];
	uint64_t doubted; /* These details could not be counted. */
};

/* The instruction that rang an alarm. */
struct culprit {
	struct code_address code;
	uint64_t data, details;
};

struct inspection {
	uint64_t alarmed; /* These details have an alarm, until one has rung. */
	uint64_t space;	  /* This tells one process's user addresses from another's. */
	bool in_user, is_running;
	struct culprit culprit;
	struct interest interest;
};

/* Each level slows the guest further, and a change makes QEMU translate all code anew. */
enum hooks {
	HOOKS_NONE,
	HOOKS_BLOCKS,
	HOOKS_ACCESSES,
};

/* The last three take their arguments in `address` and `size`. */
enum request {
	REQUEST_READ,
	REQUEST_WRITE,
	REQUEST_HOOKS, /* The new `enum hooks`. */
	REQUEST_CPU,   /* The CPU whose caches and predictor are used from now on. */
	/* The page offset that the latest block led to, and whether that was expected. */
	REQUEST_END_BLOCK,
};

/* The first streams serve an emulated Linux's command. A byte on STREAM_STOP stops the guest. */
#define COMMAND_STREAMS 3
#define STREAM_DEBUGGER 0 /* A machine with a debugger runs no Linux, so the number is free. */
#define STREAM_SAVED	3 /* This one moves memory as plugin/saved.h says. */
#define STREAM_JOURNAL	4
#define STREAM_STOP	5
#define STREAM_INPUT	6 /* This one goes to the PC's COM1. */
#define STREAMS		7
/* Nothing has come yet. 0 is the end of the stream, and -1 an error. */
#define NOTHING_TO_READ (-2)

struct mailbox {
	uint64_t doorbell; /* the address of a function whose call hands the request over */
	uint64_t request, stream, address, size;
	int64_t result;
	uint64_t memory_on_host; /* where QEMU's physical address 0 lies */
	enum hooks hooks;
	bool needs_xsetbv_hook, stops_after_xsetbv; /* See machine/flaws.c. */
	struct tally tally;
	struct inspection inspection;
	struct trail trail;
	struct block blocks[];
};

static inline void tally_add(struct tally *tally, const struct block *block, bool as_expected)
{
	tally->instructions += block->instructions;
	tally->ended[block->ending]++;
	tally->went_as_expected[block->ending] += as_expected;
}

static inline uint64_t tally_conditionals(const struct tally *tally)
{
	return tally->ended[ENDS_CONDITIONAL] + tally->ended[ENDS_UNDECIDABLE];
}

/* Fills in `counts` from FIRST_DETAIL on. */
static inline void tally_details(const struct tally *tally, uint64_t *counts)
{
	uint64_t taken = tally->ended[ENDS_CONDITIONAL] - tally->went_as_expected[ENDS_CONDITIONAL];

	counts[DETAIL_JUMPS] = tally->ended[ENDS_JUMPING];
	counts[DETAIL_CALLS] = tally->ended[ENDS_CALLING];
	counts[DETAIL_RETURNS] = tally->ended[ENDS_RETURNING];
	counts[DETAIL_FAR_BRANCHES] = tally->ended[ENDS_FAR];
	counts[DETAIL_TAKEN_CONDITIONALS] = taken;
	counts[DETAIL_NOT_TAKEN] = tally_conditionals(tally) - taken;
	counts[DETAIL_PURE_LOADS] = tally->by_use[USE_LOAD];
	counts[DETAIL_PURE_STORES] = tally->by_use[USE_STORE];
	counts[DETAIL_LOAD_STORES] = tally->by_use[USE_LOAD | USE_STORE];
	for (unsigned detail = DETAIL_CONDITIONAL_MISSES; detail < DETAILS_END; detail++)
		counts[detail] = tally->simulated[detail];
}

/* The instruction at `offset` in the latest block has not retired, so its access does not count. */
static inline void tally_take_back(struct tally *tally, uint64_t offset)
{
	if (tally->accessor == with_field(offset, ACCESSOR_BLOCK, tally->latest))
		tally->by_use[tally->use]--;
	tally->accessor = 0;
}

static inline bool always_branches(const struct block *block)
{
	return block->ending >= ENDS_JUMPING && block->ending <= ENDS_FAR;
}

static inline struct code_address address_in(const struct block *block, uint64_t offset)
{
	return (struct code_address){block->page * PAGE_SIZE + block->start % PAGE_SIZE + offset,
				     block->start + offset};
}

/* Adds the branch of a block that has just been added to the tally, and has led to `to`. */
static inline void trail_follow(struct trail *trail, const struct tally *tally,
				const struct block *block, bool as_expected, struct code_address to)
{
	if ((trail->flows & BIT(block->flow)) && (always_branches(block) || !as_expected))
		trail_add(trail,
			  (struct trail_step){address_in(block, block->size - block->last_length),
					      to, tally->instructions, block->flow, false});
}
