/* How an IBS unit counts, tags and interrupts (APM vol. 2, "Instruction-Based Sampling"). */
#include "tools/emulator/model/pmu.h"

#define INSTRUCTIONS_PER_FETCH 4
#define DATA_FROM_DRAM	       3
#define LOAD_MISSES	       (DETAIL(L1_LOAD_MISSES) | DETAIL(LAST_LOAD_MISSES))
#define OP_RANDOM_START	       128

void ibs_reset(struct pmu *pmu)
{
	for (unsigned kind = 0; kind < IBS_UNITS; kind++)
		pmu->ibs.units[kind] = (struct ibs_unit){
			.rate = kind == IBS_OP ? IBS_SCALE : IBS_SCALE / INSTRUCTIONS_PER_FETCH,
			.retires_at = NEVER,
			.interrupts_at = NEVER,
		};
	/* On family 10h the OS assigns the offset; later, the firmware has chosen 0. */
	pmu->board->ibsctl = pmu->spec.family == FAMILY_K10 ? 0 : IBSCTL_VALID;
}

unsigned ibs_lvt(const struct pmu *pmu)
{
	uint64_t ibsctl = pmu->board->ibsctl, offset = field(ibsctl, IBSCTL_OFFSET);

	return (ibsctl & IBSCTL_VALID) && offset < LAPIC_EXTENDED_LVTS ? LAPIC_LVT_EXTENDED + offset
								       : 0;
}

static bool counts_cycles(const struct ibs_unit *unit, enum ibs_kind kind)
{
	return kind == IBS_OP && !(unit->control & IBS_OP_CNT_CTL);
}

static bool advances(const struct ibs_unit *unit)
{
	return unit->counting && unit->period && !unit->wants_tag && unit->retires_at == NEVER;
}

/* How many more steps of `size` bring the count to the period. */
static uint64_t steps_left(const struct ibs_unit *unit, uint64_t size)
{
	uint64_t full = unit->period * IBS_SCALE;

	return unit->count < full ? (full - unit->count - 1) / size + 1 : 1;
}

uint64_t ibs_cycles_left(const struct pmu *pmu)
{
	const struct ibs_unit *unit = &pmu->ibs.units[IBS_OP];

	return advances(unit) && counts_cycles(unit, IBS_OP) ? steps_left(unit, IBS_SCALE) : NEVER;
}

static void expire(struct ibs *ibs, enum ibs_kind kind)
{
	struct ibs_unit *unit = &ibs->units[kind];

	unit->wants_tag = true;
	if (kind == IBS_OP)
		unit->count = random_next(&ibs->random) % OP_RANDOM_START * IBS_SCALE;
	else
		unit->count = unit->period * IBS_SCALE;
}

void ibs_count(struct pmu *pmu, uint64_t instructions, uint64_t cycles)
{
	for (unsigned kind = 0; kind < IBS_UNITS; kind++) {
		struct ibs_unit *unit = &pmu->ibs.units[kind];

		if (!advances(unit))
			continue;
		unit->count +=
			counts_cycles(unit, kind) ? cycles * IBS_SCALE : instructions * unit->rate;
		if (unit->count >= unit->period * IBS_SCALE)
			expire(&pmu->ibs, kind);
	}
}

uint64_t ibs_next_due(const struct pmu *pmu)
{
	const struct ibs_unit *fetch = &pmu->ibs.units[IBS_FETCH], *op = &pmu->ibs.units[IBS_OP];

	return least(least(fetch->retires_at, fetch->interrupts_at),
		     least(op->retires_at, op->interrupts_at));
}

void ibs_horizon(const struct pmu *pmu, struct work *limit)
{
	lower(&limit->of[EVENT_TICKS], ibs_next_due(pmu) - pmu->now);
	for (unsigned kind = 0; kind < IBS_UNITS; kind++) {
		const struct ibs_unit *unit = &pmu->ibs.units[kind];

		if (unit->wants_tag)
			lower(&limit->of[EVENT_TICKS], 1);
		else if (advances(unit) && counts_cycles(unit, kind))
			lower(&limit->of[EVENT_TICKS], ticks_for_cycles(pmu, ibs_cycles_left(pmu)));
		else if (advances(unit))
			lower(&limit->of[EVENT_INSTRUCTIONS], steps_left(unit, unit->rate));
	}
}

void ibs_tag(struct pmu *pmu, const struct tagged *op)
{
	for (unsigned kind = 0; kind < IBS_UNITS; kind++) {
		struct ibs_unit *unit = &pmu->ibs.units[kind];

		if (!unit->wants_tag)
			continue;
		unit->wants_tag = false;
		unit->op = *op;
		unit->retires_at = pmu->now + 1;
	}
}

void ibs_describe(struct pmu *pmu, uint64_t details)
{
	for (unsigned kind = 0; kind < IBS_UNITS; kind++) {
		struct ibs_unit *unit = &pmu->ibs.units[kind];

		if (unit->retires_at == NEVER)
			continue;
		unit->op.misses |= unit->op.loads && (details & DETAIL(LAST_LOAD_MISSES));
		/* Faults change `misses`, so `details` must not report the same miss. */
		unit->op.details |= unit->op.misses ? details & ~LOAD_MISSES : details;
	}
}

void ibs_interrupt_after(struct pmu *pmu, enum ibs_kind kind, uint64_t ticks)
{
	lower(&pmu->ibs.units[kind].interrupts_at, pmu->now + ticks);
	pmu->ibs.busy = true;
}

static void finish_sample(struct pmu *pmu, enum ibs_kind kind)
{
	struct ibs_unit *unit = &pmu->ibs.units[kind];
	struct ibs_sample sample = {
		.kind = kind,
		.op = unit->op,
		.entering_cc6 = pmu->power.core_powers_down,
		.sets_valid = true,
		.interrupts = true,
		.pauses = true,
		.source = DATA_FROM_DRAM,
	};

	unit->retires_at = NEVER;
	CALL_FAULTS(pmu, ibs_sample, &sample);
	if (kind == IBS_OP &&
	    (sample.aborted || ((unit->control & IBS_OP_L3_MISS_ONLY) && !sample.op.misses)))
		return;
	if (kind == IBS_FETCH && (unit->control & IBS_FETCH_L3_MISS_ONLY) &&
	    !(sample.op.details & DETAIL(LAST_FETCH_MISSES))) {
		unit->count = 0;
		return;
	}
	if (sample.sets_valid)
		ibs_record(pmu, &sample);
	if (sample.sets_valid && sample.pauses)
		unit->counting = false;
	else
		unit->count = 0;
	if (sample.interrupts)
		ibs_interrupt_after(pmu, kind, sample.delay);
}

void ibs_settle(struct pmu *pmu)
{
	struct ibs *ibs = &pmu->ibs;

	for (unsigned kind = 0; kind < IBS_UNITS; kind++) {
		struct ibs_unit *unit = &ibs->units[kind];

		if (unit->retires_at <= pmu->now)
			finish_sample(pmu, kind);
		if (unit->interrupts_at > pmu->now)
			continue;
		unit->interrupts_at = NEVER;
		if (!ibs_lvt(pmu))
			continue;
		OBSERVE(pmu, signal, ibs_lvt(pmu), &(struct delivery){0});
		lapic_signal(pmu->lapic, ibs_lvt(pmu));
	}
	ibs->busy = ibs->units[IBS_FETCH].counting || ibs->units[IBS_OP].counting ||
		    ibs_next_due(pmu) != NEVER;
}
