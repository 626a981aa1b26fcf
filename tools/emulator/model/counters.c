/* Counting and overflow, which work alike on both vendors. */
#include "tools/emulator/model/pmu.h"

#define AMD_GUEST_ONLY BIT(40)
#define AMD_HOST_ONLY  BIT(41)
#define SELECT_CONTROLS \
	(SELECT_USR | SELECT_OS | SELECT_INT | SELECT_EN | AMD_GUEST_ONLY | AMD_HOST_ONLY)

/* Far enough that no run reaches it, and near enough that scaling cannot overflow. */
#define FAR_AWAY BIT(48)

void counters_reset(struct pmu *pmu)
{
	const struct pmu_spec *spec = &pmu->spec;
	struct counters *core = &pmu->core;

	core->present = spec->general_mask | spec->fixed_mask << FIRST_FIXED;
	core->global_control = spec->general_mask;
	core->ls_cfg = LS_CFG_NO_SPEC_LOCK;
	core->next_pmi = NEVER;
	for_each_bit(index, core->present) {
		core->at[index].mask =
			low_bits(index < FIRST_FIXED ? spec->general_width : spec->fixed_width);
		core->at[index].event = event_of_select(pmu, index, 0);
	}
}

void counters_select(struct pmu *pmu, unsigned index, uint64_t select)
{
	struct counter *counter = &pmu->core.at[index];

	counter->select = select;
	counter->event = event_of_select(pmu, index, select);
	/* Linux names fixed counter n by event 0 with unit mask n + 1. */
	if (counter->event == EVENT_UNMODELLED && (select & SELECT_EN))
		board_note_unmodelled(
			pmu->board, index < FIRST_FIXED
					    ? select & ~SELECT_CONTROLS
					    : with_field(0, SELECT_UMASK, index - FIRST_FIXED + 1));
}

static struct gate gate_of(struct pmu *pmu, unsigned index)
{
	uint64_t select = pmu->core.at[index].select;
	/* With SVM off, either of AMD's mode bits alone matches nothing. */
	bool one_mode =
		has(&pmu->spec, HAS_AMD) && !(select & AMD_GUEST_ONLY) != !(select & AMD_HOST_ONLY);
	struct gate gate = {
		.index = index,
		.enabled = (select & SELECT_EN) && !one_mode,
		.globally_enabled = pmu->core.global_control & BIT(index),
		.in_kernel = select & SELECT_OS,
		.in_user = select & SELECT_USR,
		.interrupts = select & SELECT_INT,
	};

	CALL_FAULTS(pmu, gate, &gate);
	return gate;
}

void counters_reprogram(struct pmu *pmu)
{
	struct counters *core = &pmu->core;
	uint64_t running[2] = {0}, interrupting = 0, branch_counters = 0;
	bool frozen = has(&pmu->spec, HAS_INTEL) && (core->status & STATUS_COUNTERS_FROZEN);

	for_each_bit(index, frozen ? 0 : core->present) {
		if (!core->at[index].select)
			continue;
		struct gate gate = gate_of(pmu, index);

		if (gate.interrupts)
			interrupting |= BIT(index);
		if (!gate.enabled || !gate.globally_enabled)
			continue;
		running[false] |= (uint64_t)gate.in_kernel << index;
		running[true] |= (uint64_t)gate.in_user << index;
		if (core->at[index].event >= EVENT_BRANCHES && core->at[index].event < WORK_KINDS)
			branch_counters |= BIT(index);
	}
	core->interrupting = interrupting;
	for (unsigned user = 0; user < 2; user++) {
		core->running[user] = running[user];
		core->needs_branches[user] = running[user] & branch_counters;
	}
}

static void freeze(struct pmu *pmu)
{
	if (has(&pmu->spec, HAS_INUSE))
		pmu->core.status |= STATUS_COUNTERS_FROZEN;
	else
		pmu->core.global_control = 0;
	counters_reprogram(pmu);
}

void counter_overflow(struct pmu *pmu, unsigned index)
{
	struct overflow overflow = {
		.index = index,
		.sets_status = true,
		.interrupts = pmu->core.interrupting & BIT(index),
	};

	CALL_FAULTS(pmu, overflow, &overflow);
	uint64_t status = overflow.sets_status ? BIT(index) : 0;

	if (!overflow.interrupts || !overflow.status_waits)
		pmu->core.status |= status;
	if (!overflow.interrupts)
		return;
	pmi_raise(pmu, overflow.delay, overflow.status_waits ? status : 0);
	if (pmu->core.debugctl & DEBUGCTL_FREEZE_ON_PMI)
		freeze(pmu);
}

uint64_t counter_until_wrap(const struct counter *counter)
{
	return least(counter->mask - counter->value, FAR_AWAY) + 1;
}

void counter_add(struct pmu *pmu, unsigned index, uint64_t amount)
{
	struct counter *counter = &pmu->core.at[index];
	bool wraps = amount > counter->mask - counter->value;

	counter->value = (counter->value + amount) & counter->mask;
	if (wraps)
		counter_overflow(pmu, index);
}

void counters_count(struct pmu *pmu, bool user, const struct work *work, uint64_t cycles)
{
	for_each_bit(index, pmu->core.running[user]) {
		enum event event = pmu->core.at[index].event;
		uint64_t amount = event < WORK_KINDS	  ? work->of[event]
				  : event == EVENT_CYCLES ? cycles
				  : event == EVENT_SLOTS  ? cycles * SLOTS_PER_CYCLE
							  : 0;

		CALL_FAULTS(pmu, count, index, &amount);
		counter_add(pmu, index, amount);
	}
}

void counters_add_event(struct pmu *pmu, bool user, enum event event, uint64_t amount)
{
	for_each_bit(index, pmu->core.running[user])
		if (pmu->core.at[index].event == event)
			counter_add(pmu, index, amount);
}

uint64_t ticks_for_cycles(const struct pmu *pmu, uint64_t cycles)
{
	return (cycles * CYCLE_SCALE - pmu->cycle_fraction + pmu->cycle_rate - 1) / pmu->cycle_rate;
}

/* An overflow that raises no interrupt can be found afterwards, so it limits nothing. */
void counters_horizon(const struct pmu *pmu, bool user, struct work *limit)
{
	for_each_bit(index, pmu->core.running[user] & pmu->core.interrupting) {
		const struct counter *counter = &pmu->core.at[index];
		uint64_t left = counter_until_wrap(counter);

		if (counter->event < WORK_KINDS)
			lower(&limit->of[counter->event], left);
		else if (counter->event == EVENT_CYCLES)
			lower(&limit->of[EVENT_TICKS], ticks_for_cycles(pmu, left));
		else if (counter->event == EVENT_SLOTS)
			lower(&limit->of[EVENT_TICKS],
			      ticks_for_cycles(pmu, (left - 1) / SLOTS_PER_CYCLE + 1));
	}
}
