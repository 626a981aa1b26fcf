/* IBS's MSRs (AMD's PPRs; Linux's asm/amd-ibs.h). */
#include "tools/emulator/model/pmu.h"
#include "tools/emulator/x86/registers.h"

#define MSR_IBS_FETCH_CTL 0xc0011030
#define MSR_IBS_OP_CTL	  0xc0011033
#define MSR_IBS_CTL	  0xc001103a

/* CPUID 0x8000001B EAX. */
#define CAN_WRITE_OP_COUNT BIT(3)
#define CAN_COUNT_OPS	   BIT(4)
#define CAN_GIVE_TARGET	   BIT(5)
#define CAN_EXTEND_COUNT   BIT(6)
#define CAN_EXTEND_FETCH   BIT(9)
#define CAN_GIVE_DATA4	   BIT(10)
#define CAN_FILTER_L3_MISS BIT(11)

#define PERIOD_STEP	   16
#define SHORTEST_OP_PERIOD 0x90

#define FETCH_COUNT	     BITS(31, 16)
#define FETCH_LATENCY	     BITS(47, 32)
#define FETCH_COMPLETED	     BIT(50)
#define FETCH_CACHE_MISS     BIT(51)
#define FETCH_PHYSICAL_VALID BIT(52)
#define FETCH_PAGE_SIZE	     BITS(54, 53)
#define FETCH_TLB_MISSES     BITS(56, 55)
#define FETCH_L2_MISS	     BIT(58)
#define FETCH_L3_MISS	     BIT(61)
#define FETCH_RESULTS	     (BITS(56, 50) | FETCH_L2_MISS | FETCH_L3_MISS | FETCH_LATENCY)

#define OP_COUNT       BITS(58, 32)
#define OP_SHORT_COUNT BITS(51, 32)

#define DATA_COMPLETION_TO_RETIRE BITS(15, 0)
#define DATA_TAG_TO_RETIRE	  BITS(31, 16)
#define DATA_RETURN		  BIT(34)
#define DATA_TAKEN		  BIT(35)
#define DATA_MISPREDICTED	  BIT(36)
#define DATA_BRANCH		  BIT(37)
#define DATA3_LOAD		  BIT(0)
#define DATA3_STORE		  BIT(1)
#define DATA3_TLB_MISSES	  BITS(3, 2)
#define DATA3_MISS		  BIT(7)
#define DATA3_LOCKED		  BIT(15)
#define DATA3_NO_MISS_BUFFER	  BIT(16)
#define DATA3_ADDRESSES_VALID	  BITS(18, 17)
#define DATA3_L2_MISS		  BIT(20)
#define DATA3_WIDTH		  BITS(25, 22) /* 1 for a byte, 2 for two, 3 for four */
#define DATA3_MISS_LATENCY	  BITS(47, 32)

/* By the model's clock every instruction takes one tick, whatever it misses. */
#define LATENCY 1

static uint64_t if_capable(const struct pmu *pmu, uint64_t capability, uint64_t bits)
{
	return pmu->spec.ibs_capabilities & capability ? bits : 0;
}

bool ibs_decode(const struct pmu *pmu, struct access *access)
{
	uint32_t number = access->address - MSR_IBS_FETCH_CTL;
	uint64_t present = BITS(IBS_DATA_PHYSICAL, 0) |
			   if_capable(pmu, CAN_GIVE_TARGET, BIT(IBS_BRANCH_TARGET)) |
			   if_capable(pmu, CAN_EXTEND_FETCH, BIT(IBS_FETCH_EXTENDED)) |
			   if_capable(pmu, CAN_GIVE_DATA4, BIT(IBS_OP_DATA4));

	if (!has(&pmu->spec, HAS_IBS) || access->rdpmc || number >= IBS_REGISTERS)
		return false;
	if (access->address == MSR_IBS_FETCH_CTL || access->address == MSR_IBS_OP_CTL)
		return decoded(access, REG_IBS_CONTROL, number ? IBS_OP : IBS_FETCH);
	if (access->address == MSR_IBS_CTL)
		return decoded(access, REG_IBS_LVT_OFFSET, 0);
	return (present & BIT(number)) && decoded(access, REG_IBS_DATA, number);
}

static uint64_t op_count_bits(const struct pmu *pmu)
{
	return if_capable(pmu, CAN_WRITE_OP_COUNT, OP_SHORT_COUNT) |
	       if_capable(pmu, CAN_EXTEND_COUNT, OP_COUNT);
}

static void write_op_control(struct pmu *pmu, struct ibs_unit *unit, uint64_t value)
{
	unit->control = value & (IBS_MAX_COUNT | IBS_OP_EN | IBS_OP_VAL |
				 if_capable(pmu, CAN_COUNT_OPS, IBS_OP_CNT_CTL) |
				 if_capable(pmu, CAN_EXTEND_COUNT, IBS_OP_MAX_HIGH) |
				 if_capable(pmu, CAN_FILTER_L3_MISS, IBS_OP_L3_MISS_ONLY));
	unit->period =
		field(value, IBS_MAX_COUNT) * PERIOD_STEP | (unit->control & IBS_OP_MAX_HIGH);
	/* Shorter periods are reserved, yet Linux 6.12 starts every `perf record -F` with 0x10. */
	if (unit->period)
		unit->period = most(unit->period, SHORTEST_OP_PERIOD);
	unit->count = field(value & op_count_bits(pmu), OP_COUNT) * IBS_SCALE;
}

/* Software can clear the fetch unit's valid bit and results, but not set them. */
static void write_fetch_control(struct pmu *pmu, struct ibs_unit *unit, uint64_t value)
{
	uint64_t start = field(value, FETCH_COUNT) * PERIOD_STEP;

	unit->control = value & (IBS_MAX_COUNT | IBS_FETCH_EN | IBS_FETCH_RAND_EN |
				 if_capable(pmu, CAN_FILTER_L3_MISS, IBS_FETCH_L3_MISS_ONLY) |
				 (unit->control & (IBS_FETCH_VAL | FETCH_RESULTS)));
	/*
	 * Only a simulated fetch can miss, so without the simulation the L3 filter passes nothing.
	 */
	unit->period = (unit->control & IBS_FETCH_L3_MISS_ONLY) && !pmu->board->simulates_samples
			       ? 0
			       : field(value, IBS_MAX_COUNT) * PERIOD_STEP;
	if (value & IBS_FETCH_RAND_EN)
		start += random_next(&pmu->ibs.random) % PERIOD_STEP;
	unit->count = start * IBS_SCALE;
}

static void access_ibs_control(struct pmu *pmu, struct access *access)
{
	enum ibs_kind kind = access->index;
	struct ibs_unit *unit = &pmu->ibs.units[kind];
	uint64_t count = unit->count / IBS_SCALE;

	if (!access->write) {
		access->value =
			unit->control |
			(kind == IBS_OP ? with_field(0, OP_COUNT, count) & op_count_bits(pmu)
					: with_field(0, FETCH_COUNT, count / PERIOD_STEP));
		return;
	}
	if (kind == IBS_OP)
		write_op_control(pmu, unit, access->value);
	else
		write_fetch_control(pmu, unit, access->value);
	unit->counting =
		(unit->control & ibs_enable_bit(kind)) && !(unit->control & ibs_valid_bit(kind));
	unit->wants_tag = false;
	unit->retires_at = NEVER;
	pmu->ibs.busy = true;
}

/*
 * Linux reads these registers only for an event that asks for more than the instruction's address.
 */
static bool reads_the_details(const struct access *access)
{
	return access->reg == REG_IBS_DATA && !access->write &&
	       (access->index == IBS_OP_DATA3 || access->index == IBS_FETCH_PHYSICAL);
}

void ibs_access(struct pmu *pmu, struct access *access)
{
	if (reads_the_details(access))
		note_code(&pmu->board->notes, NOTE_SAMPLES, 0);
	if (access->reg == REG_IBS_CONTROL)
		access_ibs_control(pmu, access);
	else if (access->reg == REG_IBS_LVT_OFFSET)
		access_read_only(access, pmu->board->ibsctl);
	else
		access_leniently(access, &pmu->ibs.registers[access->index], UINT64_MAX);
}

static uint64_t if_found(const struct tagged *op, uint64_t details, uint64_t bits)
{
	return op->details & details ? bits : 0;
}

/* Family 10h has no fields for the width and the second-level cache. */
static uint64_t memory_data(const struct pmu *pmu, const struct ibs_sample *sample)
{
	const struct tagged *op = &sample->op;
	uint64_t data = with_field(0, DATA3_WIDTH, (uint64_t)__builtin_ffsll((int64_t)op->width));

	data |= if_found(op, DETAIL(DATA_TLB_MISSES), DATA3_TLB_MISSES) |
		if_found(op, EVENT_L1_DATA_MISSES, DATA3_MISS) |
		if_found(op, EVENT_LAST_DATA_MISSES, DATA3_L2_MISS);
	if (op->misses)
		data |= DATA3_MISS | DATA3_L2_MISS | sample->shares_miss * DATA3_NO_MISS_BUFFER;
	if (op->loads && (data & DATA3_MISS))
		data |= with_field(0, DATA3_MISS_LATENCY, LATENCY);
	return has(&pmu->spec, HAS_ZEN) ? data : data & ~(DATA3_WIDTH | DATA3_L2_MISS);
}

/*
 * 4 KiB, 2 MiB and 1 GiB have codes 0, 1 and 2. By erratum 1347, Zen 3's code 1 is 16 KiB instead,
 * and the larger sizes move up.
 */
static uint64_t page_size_code(const struct pmu *pmu, const struct tagged *op)
{
	uint64_t code = op->code_page_shift > PAGE_SHIFT
				? (op->code_page_shift - PAGE_SHIFT) / TABLE_BITS
				: 0;

	return code + (code && is_zen3(&pmu->spec));
}

static void record_op(struct pmu *pmu, const struct ibs_sample *sample)
{
	const struct tagged *op = &sample->op;
	uint64_t *registers = pmu->ibs.registers;

	registers[IBS_OP_RIP] = op->rip;
	registers[IBS_OP_DATA] = with_field(0, DATA_COMPLETION_TO_RETIRE, LATENCY) |
				 with_field(0, DATA_TAG_TO_RETIRE, LATENCY) |
				 if_found(op, EVENT_BRANCH_MISSES, DATA_MISPREDICTED) |
				 op->branches * DATA_BRANCH | op->taken * DATA_TAKEN |
				 op->returns * DATA_RETURN;
	registers[IBS_OP_DATA2] = op->misses ? sample->source : 0;
	registers[IBS_OP_DATA3] =
		op->loads * DATA3_LOAD | op->stores * DATA3_STORE | op->locked * DATA3_LOCKED |
		op->has_address * DATA3_ADDRESSES_VALID | memory_data(pmu, sample);
	registers[IBS_DATA_LINEAR] = op->data;
	registers[IBS_DATA_PHYSICAL] = op->physical_data;
	registers[IBS_BRANCH_TARGET] = op->target;
}

static uint64_t fetch_misses(const struct pmu *pmu, const struct tagged *op)
{
	uint64_t beyond = has(&pmu->spec, HAS_ZEN) * FETCH_L2_MISS |
			  if_capable(pmu, CAN_FILTER_L3_MISS, FETCH_L3_MISS);

	return if_found(op, DETAIL(CODE_TLB_MISSES), FETCH_TLB_MISSES) |
	       if_found(op, DETAIL(L1_FETCH_MISSES), FETCH_CACHE_MISS) |
	       if_found(op, DETAIL(LAST_FETCH_MISSES), beyond);
}

void ibs_record(struct pmu *pmu, const struct ibs_sample *sample)
{
	struct ibs_unit *unit = &pmu->ibs.units[sample->kind];

	unit->control |= ibs_valid_bit(sample->kind);
	if (sample->kind == IBS_OP) {
		record_op(pmu, sample);
		return;
	}
	unit->control = with_field(unit->control & ~FETCH_RESULTS, FETCH_LATENCY, LATENCY) |
			fetch_misses(pmu, &sample->op) |
			sample->claims_fetch_miss * FETCH_CACHE_MISS;
	if (!sample->aborted)
		unit->control |= with_field(FETCH_COMPLETED | FETCH_PHYSICAL_VALID, FETCH_PAGE_SIZE,
					    page_size_code(pmu, &sample->op));
	pmu->ibs.registers[IBS_FETCH_LINEAR] = sample->op.rip;
	pmu->ibs.registers[IBS_FETCH_PHYSICAL] = sample->op.physical_rip;
}
