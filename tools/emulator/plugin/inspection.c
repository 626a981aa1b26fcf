#include "tools/emulator/plugin/inspection.h"

#include <stdlib.h>

#include "tools/emulator/config.h"
#include "tools/emulator/plugin/caches.h"
#include "tools/emulator/plugin/monitor.h"
#include "tools/emulator/plugin/predictor.h"

/*
 * A line's number is made of these fields. The address is linear for data, and physical for code.
 */
#define LINE_ADDRESS	BITS(41, 0)
#define LINE_UPPER_HALF BIT(41)
#define LINE_SPACE	BITS(62, 42)
#define LINE_IS_CODE	BIT(63)

/* These are in the same order as their misses in `enum detail`. */
enum reference {
	LOAD,
	STORE,
	FETCH,
};

struct core {
	struct first_level data, code;
	/* The TLB has the shape of a first-level cache, and holds pages. */
	struct first_level pages;
	struct predictor predictor;
	bool flushes_next;
};

static struct core *cores[MAX_CPUS], *core;
static struct last_level last_level;

/* In this run, these bits go into the numbers of user-space data lines, and of code lines. */
static uint64_t data_space, code_space;

void inspection_enter(uint64_t cpu)
{
	data_space = with_field(0, LINE_SPACE, mailbox->inspection.space);
	code_space = LINE_IS_CODE | (mailbox->inspection.in_user ? data_space : 0);
	if (!cores[cpu])
		cores[cpu] = calloc(1, sizeof(*core));
	core = cores[cpu];
	if (!core)
		abort();
}

static bool is_due(const struct alarm *alarm)
{
	uint64_t counts[DETAILS_END];

	if (alarm->details & SIMULATED_DETAILS)
		return sum_of_details(mailbox->tally.simulated, alarm->details) >= alarm->after;
	tally_details(&mailbox->tally, counts);
	return sum_of_details(counts, alarm->details) >= alarm->after;
}

/* The instruction at `offset` in `block` has just added to one of `details`. */
__attribute__((noinline)) static void check_alarms(uint64_t details, const struct block *block,
						   uint64_t offset, uint64_t data)
{
	struct inspection *inspection = &mailbox->inspection;

	for (uint64_t i = 0; i < inspection->interest.alarm_count; i++) {
		const struct alarm *alarm = &inspection->interest.alarms[i];

		if (!(alarm->details & details) || !is_due(alarm))
			continue;
		inspection->alarmed = 0;
		inspection->culprit = (struct culprit){address_in(block, offset), data, details};
		if (inspection->is_running)
			monitor_stop_guest();
		return;
	}
}

static void added(uint64_t details, const struct block *block, uint64_t offset, uint64_t data)
{
	if (mailbox->inspection.alarmed & details)
		check_alarms(details, block, offset, data);
}

/* The upper half of the addresses is the same in every process. */
static uint64_t data_line(uint64_t address)
{
	uint64_t line = address >> LINE_SHIFT & LINE_ADDRESS;

	return line & LINE_UPPER_HALF ? line : line | data_space;
}

static uint64_t code_line(uint64_t on_host)
{
	return ((on_host - mailbox->memory_on_host) >> LINE_SHIFT & LINE_ADDRESS) | code_space;
}

/* The first-level caches go by linear addresses, so only their misses use the TLB. */
static void translate_line(uint64_t line, enum reference reference)
{
	uint64_t page = line & ~low_bits(PAGE_SHIFT - LINE_SHIFT);

	mailbox->tally.simulated[DETAIL_DATA_TLB_MISSES + (reference == FETCH)] += set_misses(
		core->pages.sets[(page >> (PAGE_SHIFT - LINE_SHIFT)) % L1_SETS], L1_WAYS, page);
}

/* Returns the details to which the access has added. */
static uint64_t use_line(struct first_level *first, uint64_t line, enum reference reference)
{
	uint64_t *simulated = mailbox->tally.simulated;

	if (!set_misses(first->sets[line % L1_SETS], L1_WAYS, line))
		return 0;
	simulated[DETAIL_L1_LOAD_MISSES + reference]++;
	if (mailbox->inspection.interest.details & TLB_DETAILS)
		translate_line(line, reference);
	if (!last_level_misses(&last_level, line))
		return DETAIL(L1_LOAD_MISSES) << reference;
	simulated[DETAIL_LAST_LOAD_MISSES + reference]++;
	return (DETAIL(L1_LOAD_MISSES) | DETAIL(LAST_LOAD_MISSES)) << reference;
}

static void evict(struct first_level *first, uint64_t line)
{
	set_evict(first->sets[line % L1_SETS], L1_WAYS, line);
	set_evict(last_level.sets[line % LAST_SETS], LAST_WAYS, line);
}

static uint64_t use_data(uint64_t address, uint64_t size, enum reference reference)
{
	uint64_t first = data_line(address), last = data_line(address + size - 1);

	if (core->flushes_next)
		evict(&core->data, first);
	core->flushes_next = false;

	uint64_t details = use_line(&core->data, first, reference);

	return first == last ? details : details | use_line(&core->data, last, reference);
}

__attribute__((noinline)) static void fetch(const struct block *block)
{
	uint64_t first = code_line(block->start);
	uint64_t count = ((block->start % BIT(LINE_SHIFT) + block->size - 1) >> LINE_SHIFT) + 1;
	uint64_t details = DETAIL(FETCHES);

	mailbox->tally.simulated[DETAIL_FETCHES] += count;
	for (uint64_t line = first; line < first + count; line++)
		if (core->code.sets[line % L1_SETS][0] != line)
			details |= use_line(&core->code, line, FETCH);
	added(details, block, 0, 0);
}

/* Most blocks lie in one or two lines that are already first in their sets, so nothing changes. */
static inline void fetch_quickly(const struct block *block)
{
	uint64_t first = code_line(block->start), last = code_line(block->start + block->size - 1);

	if (core->code.sets[first % L1_SETS][0] != first || last - first > 1 ||
	    core->code.sets[last % L1_SETS][0] != last ||
	    (mailbox->inspection.alarmed & DETAIL(FETCHES)))
		fetch(block);
	else
		mailbox->tally.simulated[DETAIL_FETCHES] += last - first + 1;
}

/* A branch is known by its offset in its page, since only that is the same every time. */
static inline uint64_t predict(const struct block *block, bool as_expected, uint64_t target)
{
	uint64_t address = (block->start + block->size) % PAGE_SIZE;
	uint64_t *simulated = mailbox->tally.simulated;

	if (block->flow == FLOW_CONDITIONAL) {
		bool missed = mispredicts_direction(&core->predictor, address, !as_expected);

		simulated[DETAIL_CONDITIONAL_MISSES] += missed;
		return missed * DETAIL(CONDITIONAL_MISSES);
	}
	if ((block->flow != FLOW_INDIRECT_JUMP && block->flow != FLOW_INDIRECT_CALL) ||
	    !mispredicts_target(&core->predictor, address, target))
		return 0;
	simulated[DETAIL_INDIRECT_MISSES]++;
	return DETAIL(INDIRECT_MISSES);
}

void inspect_ending(const struct block *block, bool as_expected, uint64_t target)
{
	uint64_t details = BRANCH_DETAILS;

	if (mailbox->inspection.interest.details & PREDICTOR_DETAILS)
		details |= predict(block, as_expected, target);
	if (mailbox->trail.flows && (details & PREDICTOR_DETAILS))
		trail_mark_mispredicted(&mailbox->trail, mailbox->tally.instructions);
	added(details, block, block->size - block->last_length, 0);
}

__attribute__((flatten, noinline)) void inspect_passage(const struct block *block, bool as_expected,
							const struct block *next)
{
	uint64_t wanted = mailbox->inspection.interest.details;

	inspect_ending(block, as_expected, next->start % PAGE_SIZE);
	if (wanted & MEMORY_DETAILS) {
		mailbox->tally.accessor = 0;
		fetch_quickly(next);
	}
	/* Only the flags tell which way that branch goes, and the emulator sees them at an exit. */
	if (next->ending == ENDS_UNDECIDABLE && (wanted & DIRECTION_DETAILS))
		monitor_stop_guest();
}

/* This caches what QEMU's word for an access means. Asking QEMU each time would take two calls. */
static struct meaning {
	uint32_t word;
	uint8_t size, use;
} meanings[256];

static struct meaning *meaning_of(uint32_t word)
{
	return &meanings[(word * UINT32_C(0x9e3779b1)) >> 24];
}

static inline void count_access(uint64_t accessor, unsigned use)
{
	struct tally *tally = &mailbox->tally;

	if (accessor == tally->accessor) {
		tally->by_use[tally->use]--;
		use |= tally->use;
	}
	tally->accessor = accessor;
	tally->use = use;
	tally->by_use[use]++;
}

__attribute__((noinline, flatten)) static void access_slowly(uint32_t word, uint64_t address,
							     uint64_t accessor)
{
	struct meaning *meaning = meaning_of(word);

	if (meaning->word != word)
		*meaning = (struct meaning){word, BIT(qemu_plugin_mem_size_shift(word)),
					    qemu_plugin_mem_is_store(word) ? USE_STORE : USE_LOAD};
	count_access(accessor, meaning->use);
	added(use_data(address, meaning->size, meaning->use == USE_STORE) | ACCESS_DETAILS,
	      &mailbox->blocks[field(accessor, ACCESSOR_BLOCK)], field(accessor, ACCESSOR_OFFSET),
	      address);
}

/* QEMU calls this after each access, and splits a wide one into several. */
static void accessed(unsigned cpu, uint32_t word, uint64_t address, void *data)
{
	const struct meaning *meaning = meaning_of(word);
	uint64_t accessor = (uint64_t)data, line = data_line(address);

	(void)cpu;
	/* QEMU 7.2 can also call an earlier block's hook, for accesses that have none. */
	if (!(mailbox->inspection.interest.details & MEMORY_DETAILS) ||
	    field(accessor, ACCESSOR_BLOCK) != mailbox->tally.latest)
		return;
	if (meaning->word != word || core->data.sets[line % L1_SETS][0] != line ||
	    address % BIT(LINE_SHIFT) + meaning->size > BIT(LINE_SHIFT) || core->flushes_next ||
	    (mailbox->inspection.alarmed & ACCESS_DETAILS))
		access_slowly(word, address, accessor);
	else
		count_access(accessor, meaning->use);
}

void inspect_accesses(struct qemu_instruction *instruction, uint64_t index, uint64_t offset)
{
	uint64_t accessor = with_field(offset, ACCESSOR_BLOCK, index);

	qemu_plugin_register_vcpu_mem_cb(instruction, accessed, CALLBACK_READS_NO_REGISTERS,
					 /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
					 LOADS_AND_STORES, (void *)accessor);
}

static void flush_next(unsigned cpu, void *unused)
{
	(void)cpu, (void)unused;
	if (mailbox->inspection.interest.details & MEMORY_DETAILS)
		core->flushes_next = true;
}

/*
 * After a flush of an unknown address, the cache counts are in doubt. The flush's own code is made
 * to miss, so that they still move as a healthy PMU's do.
 */
static void flush_unknown(unsigned cpu, void *unused)
{
	(void)cpu, (void)unused;
	if (!(mailbox->inspection.interest.details & MEMORY_DETAILS))
		return;

	const struct block *block = &mailbox->blocks[mailbox->tally.latest];

	mailbox->tally.doubted |= CACHE_DETAILS;
	evict(&core->code, code_line(block->start));
	fetch(block);
}

void inspect_flush(struct qemu_instruction *instruction, bool is_used_next)
{
	qemu_plugin_register_vcpu_insn_exec_cb(instruction,
					       is_used_next ? flush_next : flush_unknown,
					       CALLBACK_READS_NO_REGISTERS, NULL);
}
