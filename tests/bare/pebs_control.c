/* The buffer of PEBS: its threshold, its end, and the size of its records. */
#include "harness/unit_check.h"
#include "pmu/bare/lbr_stack.h"
#include "pmu/bare/pebs_buffer.h"
#include "pmu/bare/trial.h"

#define THRESHOLD 3

struct drained {
	size_t record_size;
	unsigned records, early;
	unsigned unflagged;
};

static void drain(struct trial *trial)
{
	struct drained *drained = trial->context;
	unsigned records = pebs_written() / drained->record_size;

	drained->records += records;
	drained->early += records < THRESHOLD;
	drained->unflagged += !(status_read() & GLOBAL_STATUS_DS_BUFFER);
	pebs_rewind();
}

/*
 * No counter is left wrapped, so the status bit is all that tells a handler whose PMI this is. The
 * PMIs that are due follow from the records that were written. A lost record is left to
 * pebs_every_n.
 */
static void pebs_threshold(struct check *check)
{
	struct pebs_setup setup = pebs_usual_setup();
	struct drained drained;
	struct trial trial;
	unsigned expected;

	setup.threshold = THRESHOLD;
	do {
		drained = (struct drained){.record_size = pebs_record_size(&setup)};
		trial = (struct trial){.on_entry = drain, .context = &drained};
		trial_open(&trial);
		pebs_run(&setup, PEBS_PERIODS);
		trial_close();
		expected = (drained.records + pebs_written() / drained.record_size) / THRESHOLD;
	} while (retry(check, trial.interrupts != expected || drained.early || drained.unflagged,
		       ATTEMPTS));
	record(check, "threshold=%u ~expected=%u ~delivered=%u early=%u unflagged=%u", THRESHOLD,
	       expected, trial.interrupts, drained.early, drained.unflagged);
	expect_eq(check, "PMIs", trial.interrupts, expected);
	expect_eq(check, "PMIs before the threshold", drained.early, 0);
	expect_eq(check, "PMIs without status bit 62", drained.unflagged, 0);
	if (!expected)
		inconclusive(check, "the records never reached the threshold");
}
REQUIREMENT(pebs_threshold, precise, NEEDS_UNIT(PEBS) | NEEDS_PMI,
	    "The record that reaches the buffer's threshold brings one PMI, and sets status bit 62",
	    "SDM, PEBS interrupt threshold and OvfBuf");

#define CAPACITY 3

/*
 * The SDM wants the limit one byte past a multiple of the record's size, and Linux sets it at the
 * multiple itself. So hardware may differ by a record on where the buffer ends.
 */
static void pebs_full_buffer(struct check *check)
{
	struct pebs_setup setup = pebs_usual_setup();
	size_t size = pebs_record_size(&setup);
	unsigned overwritten = 0;

	setup.capacity = CAPACITY;
	pebs_run(&setup, PEBS_PERIODS / 2);
	for (size_t word = (CAPACITY + 1) * size / sizeof(uint64_t);
	     word < PAGE_SIZE / sizeof(uint64_t); word++)
		overwritten += pebs_buffer()[word] != 0;

	size_t records = pebs_written() / size;

	record(check, "capacity=%u records=%lu overwritten=%u", CAPACITY, records, overwritten);
	expect_at_most(check, "records", (int64_t)records, CAPACITY + 1);
	expect_eq(check, "words written beyond the buffer", overwritten, 0);
	if (records < CAPACITY - 1)
		inconclusive(check, "the buffer did not fill");
}
REQUIREMENT(pebs_full_buffer, precise, NEEDS_UNIT(PEBS),
	    "A PEBS buffer that is full takes no more records", "SDM, PEBS absolute maximum");

#define LBR_ENTRIES 8
#define LBR_GROUP   (PEBS_LBR | PEBS_LBR_ENTRIES(LBR_ENTRIES))
#define ALL_GROUPS  (PEBS_MEMORY | PEBS_GPRS | PEBS_XMM | LBR_GROUP)

/* This is the index of a word in the basic group. */
#define WORD_OF_FORMAT 0

/* The LBR entries end the record. Each is a source, a target and a word of flags. */
static unsigned branches_in_record(size_t size)
{
	const uint64_t *entry = pebs_buffer() + size / sizeof(uint64_t);
	unsigned branches = 0;

	for (unsigned i = 0; i < LBR_ENTRIES; i++) {
		entry -= PEBS_LBR_ENTRY_WORDS;
		branches += entry[0] || entry[1];
	}
	return branches;
}

static void expect_groups(struct check *check, uint64_t groups, bool adaptive)
{
	struct pebs_setup setup = pebs_usual_setup();

	/* This leaves room for a record that is larger than it should be. */
	setup.capacity = PAGE_SIZE / sizeof(uint64_t);
	setup.groups = groups;
	setup.adaptive = adaptive;
	subject(check, "groups=%#lx adaptive=%d", groups, adaptive);
	do
		pebs_run(&setup, 1);
	while (retry(check, !pebs_written(), ATTEMPTS));

	uint64_t format = pebs_buffer()[WORD_OF_FORMAT];
	int64_t size = (int64_t)pebs_record_size(&setup);

	record(check, "size=%lu", bits(format, 63, 48));
	if (!pebs_written()) {
		inconclusive(check, "no record came");
		return;
	}
	expect_eq(check, "size in the record", (int64_t)bits(format, 63, 48), size);
	expect_eq(check, "bytes written", (int64_t)pebs_written(), size);
	expect_bits(check, "groups in the record", bits(format, 31, 0), adaptive ? groups : 0);
	/* On bare metal, LBR entries that we cannot clear may hold firmware's branches. */
	if (adaptive && groups & PEBS_LBR && (unit_works(UNIT_LBR) || traits()->shares_cpu))
		expect_eq(check, "branches that were never ours", branches_in_record(size), 0);
}

/*
 * KVM once gave every counter the groups, since the host's perf always asks for them, and let the
 * LBR group show the host's branches. It has hidden adaptive PEBS since Linux 6.9.
 */
static void pebs_groups(struct check *check)
{
	static const uint64_t choices[] = {0,	     PEBS_MEMORY, PEBS_GPRS,
					   PEBS_XMM, LBR_GROUP,	  ALL_GROUPS};

	if (!pebs_has_groups()) {
		skip(check, "this PEBS is not adaptive");
		return;
	}
	if (unit_works(UNIT_LBR))
		lbr_clear();
	for (size_t i = 0; i < ARRAY_SIZE(choices); i++)
		expect_groups(check, choices[i], true);
	expect_groups(check, ALL_GROUPS, false);
}
REQUIREMENT(pebs_groups, precise, NEEDS_UNIT(PEBS),
	    "An adaptive record has the groups that were asked for, and says so",
	    "SDM, Adaptive PEBS");
