/* What a sample says agrees with the instruction that it was taken from. */
#include "arch/x86/memory.h"
#include "harness/ibs_audit.h"

#define ALL_KINDS   MASK(ARRAY_SIZE(instructions))
#define MAX_SAMPLES 1000

struct op_flags {
	const char *name;
	const char *at;
	bool load, store, branch, taken;
};

static const struct op_flags instructions[] = {
	{"load", mixed_load, .load = true},
	{"store", mixed_store, .store = true},
	{"arithmetic", mixed_arithmetic, .load = false},
	{"taken", mixed_taken, .branch = true, .taken = true},
	{"not_taken", mixed_not_taken, .branch = true},
};

struct tally {
	unsigned inside, outside;
	struct {
		unsigned samples, wrong_flags, wrong_address;
	} kinds[ARRAY_SIZE(instructions)];
	uint64_t kinds_seen;
	unsigned least_samples;
};

static void tally_address(struct tally *tally, uint64_t address, uint64_t margin)
{
	if (address >= (uintptr_t)mixed_start - margin && address < (uintptr_t)mixed_end + margin)
		tally->inside++;
	else
		tally->outside++;
}

static bool rip_is_valid(uint64_t data)
{
	return !(this_ibs()->capabilities & IBS_CAP_RIP_INVALID && data & IBS_DATA_RIP_INVALID);
}

static void note_op_address(struct ibs_session *session)
{
	if (rip_is_valid(pmu_read(IBS_OP_DATA)))
		tally_address(session->context, pmu_read(IBS_OP_RIP), 0);
}

/* Fetches start at aligned blocks, and run ahead of the loop's end on the wrong path. */
static void note_fetch_address(struct ibs_session *session)
{
	tally_address(session->context, pmu_read(IBS_FETCH_LINAD), PAGE_SIZE / 8);
}

static void expect_addresses(struct check *check, enum ibs_unit unit,
			     void (*note)(struct ibs_session *session))
{
	struct tally tally = {0};
	struct ibs_stream stream = {
		.period = IBS_PERIOD,
		.flags = unit == IBS_OP ? ibs_op_counting() : 0,
		.wanted = by_effort(24, 100, 5000),
		.on_sample = note,
	};

	subject(check, "unit=%s", ibs_unit_name(unit));
	if (!sample_and_expect(check, unit, stream, &tally))
		return;
	record(check, "mode=addresses ~inside=%u ~outside=%u", tally.inside, tally.outside);
	expect_at_least(check, "samples inside the work", tally.inside, stream.wanted / 2);
}

/*
 * APM: a sample has the address of its instruction. IBS has no ring filter, so the code around the
 * work gets its share; that is a few hundred ops in each period, never half.
 */
static void ibs_addresses(struct check *check)
{
	expect_addresses(check, IBS_OP, note_op_address);
	if (this_pmu()->units[UNIT_IBS_FETCH].state == UNIT_WORKING)
		expect_addresses(check, IBS_FETCH, note_fetch_address);
}
REQUIREMENT(ibs_addresses, ibs, NEEDS_IBS_OP, "Sampled addresses lie in the work",
	    "APM, IbsOpRip and IbsFetchLinAd");

static bool flags_match(const struct op_flags *wanted, uint64_t data, uint64_t data3)
{
	return wanted->load == !!(data3 & IBS_DATA3_LOAD) &&
	       wanted->store == !!(data3 & IBS_DATA3_STORE) &&
	       wanted->branch == !!(data & IBS_DATA_BRANCH) &&
	       (!wanted->branch || wanted->taken == !!(data & IBS_DATA_TAKEN));
}

static bool addresses_match(const struct op_flags *wanted, uint64_t data3)
{
	if ((wanted->load || wanted->store) && data3 & IBS_DATA3_LINEAR_VALID)
		return pmu_read(IBS_DC_LINAD) ==
		       ibs_work_buffer() + (wanted->load ? MIXED_LOAD_OFFSET : MIXED_STORE_OFFSET);
	if (wanted->taken && this_ibs()->capabilities & IBS_CAP_BRANCH_TARGET &&
	    !erratum(ERRATUM_IBS_BRANCH_TARGET)) {
		uint64_t target = pmu_read(IBS_BR_TARGET);

		/* To perf, 0 means that there is none. */
		return !target || target == (uintptr_t)mixed_taken_target;
	}
	return true;
}

static void compare_op(struct ibs_session *session)
{
	struct ibs_stream *stream = &session->streams[IBS_OP];
	struct tally *tally = session->context;
	uint64_t data = pmu_read(IBS_OP_DATA);
	uint64_t rip = pmu_read(IBS_OP_RIP);

	for (size_t kind = 0; kind < ARRAY_SIZE(instructions) && rip_is_valid(data); kind++) {
		if (rip != (uintptr_t)instructions[kind].at)
			continue;
		uint64_t data3 = pmu_read(IBS_OP_DATA3);

		tally->kinds_seen |= BIT(kind);
		tally->kinds[kind].samples++;
		tally->kinds[kind].wrong_flags += !flags_match(&instructions[kind], data, data3);
		tally->kinds[kind].wrong_address += !addresses_match(&instructions[kind], data3);
	}
	/* Each length of period lands on another instruction of the loop. */
	stream->period = IBS_PERIOD + stream->samples % 7 * IBS_PERIOD_STEP;
	if (tally->kinds_seen == ALL_KINDS && stream->samples >= tally->least_samples)
		stream->wanted = stream->samples;
}

/* APM: the load, store and branch flags, and the addresses that go with them, describe the op. */
static void ibs_op_data(struct check *check)
{
	struct tally tally = {.least_samples = by_effort(32, 200, MAX_SAMPLES)};
	struct ibs_stream stream = {
		.period = IBS_PERIOD,
		.flags = ibs_op_counting(),
		.wanted = MAX_SAMPLES,
		.on_sample = compare_op,
	};

	sample_and_expect(check, IBS_OP, stream, &tally);
	for (size_t kind = 0; kind < ARRAY_SIZE(instructions); kind++) {
		subject(check, "instruction=%s", instructions[kind].name);
		record(check, "~samples=%u wrong_flags=%u wrong_address=%u",
		       tally.kinds[kind].samples, tally.kinds[kind].wrong_flags,
		       tally.kinds[kind].wrong_address);
		expect_eq(check, "samples with wrong flags", tally.kinds[kind].wrong_flags, 0);
		expect_eq(check, "samples with a wrong address", tally.kinds[kind].wrong_address,
			  0);
	}
	/* A unit that counts only cycles may never tag an op that is not first in its group. */
	if (!tally.kinds_seen || (tally.kinds_seen != ALL_KINDS && stream.flags))
		inconclusive(check, "some kinds of instruction were never sampled");
}
REQUIREMENT(ibs_op_data, ibs, NEEDS_IBS_OP,
	    "Branch, load and store flags and data addresses match the sampled instruction",
	    "APM, IbsOpData, IbsOpData3, IbsDcLinAd and IbsBrTarget");
