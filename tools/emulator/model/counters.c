/* Counting and overflow, which work alike on both vendors. */
#include "tools/emulator/model/pmu.h"

#define AMD_GUEST_ONLY BIT(40)
#define AMD_HOST_ONLY  BIT(41)
#define SELECT_CONTROLS \
	(SELECT_USR | SELECT_OS | SELECT_INT | SELECT_EN | AMD_GUEST_ONLY | AMD_HOST_ONLY)

/* No run reaches this count, and scaling it cannot overflow. */
#define FAR_AWAY BIT(48)
/*
 * A run of n instructions holds at most n of an exact event, so ever shorter runs end on the very
 * one that overflows. A rare event would take too many, and after these it gets an alarm instead.
 */
#define MOST_SHORT_RUNS 128

void counters_reset(struct pmu *pmu)
{
	const struct pmu_spec *spec = &pmu->spec;
	struct counters *core = &pmu->core;

	core->present = spec->general_mask | spec->fixed_mask << FIRST_FIXED;
	core->global_control = spec->general_mask;
	core->ls_cfg = LS_CFG_NO_SPEC_LOCK;
	core->hwcr = has(spec, HAS_AMD) && spec->family >= FAMILY_K10 ? HWCR_TSC_AT_P0 : 0;
	core->next_pmi = NEVER;
	for_each_bit(index, core->present) {
		core->at[index].mask =
			low_bits(index < FIRST_FIXED ? spec->general_width : spec->fixed_width);
		core->at[index].event = event_of_select(pmu, index, 0);
	}
}

static void note_counter(const struct pmu *pmu, unsigned index, enum note note)
{
	const struct counter *counter = &pmu->core.at[index];
	struct noted_event event = {.code = counter->select & ~SELECT_CONTROLS,
				    .response = offcore_response(pmu, counter->select)};

	/* Linux names fixed counter n by event 0 with unit mask n + 1. */
	if (index >= FIRST_FIXED)
		event.code = with_field(0, SELECT_UMASK, index - FIRST_FIXED + 1);
	if (event.response)
		event.details = (counter->event & CACHE_DETAILS) >> DETAIL_L1_LOAD_MISSES;
	note_event(&pmu->board->notes, note, event);
}

void counters_select(struct pmu *pmu, unsigned index, uint64_t select)
{
	struct counter *counter = &pmu->core.at[index];
	enum event event = event_of_select(pmu, index, select);
	bool enabled = (select & SELECT_EN) && (select & (SELECT_USR | SELECT_OS));

	counter->was_enabled = enabled || (counter->was_enabled && event == counter->event);
	counter->select = select;
	counter->event = event;
	counter->made_up = is_made_up(pmu, event);
	counter->before_next = counter->short_runs = 0;
	if (!enabled)
		return;
	if (event == EVENT_UNMODELLED)
		note_counter(pmu, index, NOTE_UNMODELLED);
	else if (is_approximated(pmu, index))
		note_counter(pmu, index, NOTE_APPROXIMATED);
	else if (event & SIMULATED_DETAILS)
		note_counter(pmu, index, NOTE_SIMULATED);
}

/* AMD's GuestOnly or HostOnly bit alone chooses that mode, and with SVM off matches nothing. */
static bool counts_in_this_mode(const struct pmu *pmu, uint64_t select)
{
	bool guest_only = select & AMD_GUEST_ONLY, host_only = select & AMD_HOST_ONLY;

	if (!has(&pmu->spec, HAS_AMD) || guest_only == host_only)
		return true;
	return pmu->core.svm_enabled && guest_only == pmu->core.in_guest;
}

static bool is_clock(enum event event)
{
	return event == EVENT_TICKS || event == EVENT_CYCLES || event == EVENT_BUS_CYCLES ||
	       event == EVENT_SLOTS;
}

static struct gate gate_of(struct pmu *pmu, unsigned index)
{
	uint64_t select = pmu->core.at[index].select;
	struct gate gate = {
		.index = index,
		.enabled = (select & SELECT_EN) && counts_in_this_mode(pmu, select),
		.globally_enabled = pmu->core.global_control & BIT(index),
		.in_kernel = select & SELECT_OS,
		.in_user = select & SELECT_USR,
		.interrupts = select & SELECT_INT,
	};

	CALL_FAULTS(pmu, gate, &gate);
	return gate;
}

static uint64_t needs_of(const struct counter *counter)
{
	return counter->event == EVENT_TAKEN ? DETAIL(TAKEN_CONDITIONALS) : details_of(counter);
}

void counters_reprogram(struct pmu *pmu)
{
	struct counters *core = &pmu->core;
	uint64_t running[2] = {0}, details[2] = {0}, interrupting = 0, counting_work = 0;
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
		details[false] |= gate.in_kernel * needs_of(&core->at[index]);
		details[true] |= gate.in_user * needs_of(&core->at[index]);
		if (!is_clock(core->at[index].event))
			counting_work |= BIT(index);
	}
	core->interrupting = interrupting;
	core->counting_work = counting_work;
	core->running[false] = running[false];
	core->running[true] = running[true];
	core->details[false] = details[false];
	core->details[true] = details[true];
}

void pmu_set_svm_mode(struct pmu *pmu, bool enabled, bool in_guest)
{
	pmu->core.svm_enabled = enabled;
	pmu->core.in_guest = in_guest;
	counters_reprogram(pmu);
}

static void freeze(struct pmu *pmu)
{
	if (has(&pmu->spec, HAS_INUSE))
		pmu->core.status |= STATUS_COUNTERS_FROZEN;
	else
		pmu->core.global_control = 0;
	counters_reprogram(pmu);
}

void counters_doubt_ring(struct pmu *pmu)
{
	for_each_bit(index, pmu->core.running[false] ^ pmu->core.running[true])
		note_counter(pmu, index, NOTE_APPROXIMATED);
}

void counters_doubt(struct pmu *pmu, bool user, uint64_t details)
{
	for_each_bit(index, pmu->core.running[user])
		if (details_of(&pmu->core.at[index]) & details)
			note_counter(pmu, index, NOTE_UNMODELLED);
}

/* Linux's watchdog counts cycles too, but reads them only in its NMI handler. */
void counter_note_read(struct pmu *pmu, unsigned index)
{
	const struct counter *counter = &pmu->core.at[index];

	if (counter->was_enabled && !pmu->lapic->nmi_blocked &&
	    (is_clock(counter->event) || counts_every_cycle(counter)))
		note_code(&pmu->board->notes, NOTE_CLOCK, 0);
}

void counters_interrupt(struct pmu *pmu, uint64_t delay, uint64_t status)
{
	pmi_raise(pmu, delay, status);
	lbr_freeze_for_pmi(pmu);
	if (pmu->core.debugctl & DEBUGCTL_FREEZE_ON_PMI)
		freeze(pmu);
}

void counter_overflow(struct pmu *pmu, unsigned index)
{
	pmu->core.at[index].short_runs = 0;
	if (pmu->pebs.sampling & BIT(index)) {
		OBSERVE(pmu, overflow, index, false);
		pmu->pebs.armed |= BIT(index);
		pmu->core.status |= BIT(index);
		return;
	}

	struct overflow overflow = {
		.index = index,
		.sets_status = true,
		.interrupts = pmu->core.interrupting & BIT(index),
	};

	CALL_FAULTS(pmu, overflow, &overflow);
	OBSERVE(pmu, overflow, index, overflow.interrupts);
	uint64_t status = overflow.sets_status ? BIT(index) : 0;

	if (!overflow.interrupts || !overflow.status_waits)
		pmu->core.status |= status;
	if (overflow.interrupts)
		counters_interrupt(pmu, overflow.delay, overflow.status_waits ? status : 0);
}

uint64_t counter_until_wrap(const struct counter *counter)
{
	return least(counter->mask - counter->value, FAR_AWAY) + 1;
}

void counter_add(struct pmu *pmu, unsigned index, uint64_t amount)
{
	struct counter *counter = &pmu->core.at[index];
	bool wraps = amount > counter->mask - counter->value;

	if (pmu->pebs.knows_op && amount)
		pmu->pebs.due |= pmu->pebs.armed & BIT(index);
	counter->value = (counter->value + amount) & counter->mask;
	if (wraps)
		counter_overflow(pmu, index);
}

static uint64_t amount_of(const struct pmu *pmu, struct counter *counter, const struct work *work,
			  uint64_t cycles)
{
	enum event event = counter->event;

	if (event < WORK_KINDS)
		return work->of[event];
	if (event == EVENT_CYCLES)
		return cycles;
	if (event == EVENT_BUS_CYCLES)
		return bus_cycles(pmu, counter, work->of[EVENT_TICKS]);
	if (event == EVENT_SLOTS)
		return cycles * SLOTS_PER_CYCLE;
	if (counter->made_up)
		return made_up_events(counter, work->of[EVENT_INSTRUCTIONS]);
	return sum_of_details(work->of, details_of(counter));
}

/* How many more events the counter may count before the model must hear of it. */
static uint64_t events_left(const struct pmu *pmu, unsigned index)
{
	return pmu->pebs.armed & BIT(index) ? 1 : counter_until_wrap(&pmu->core.at[index]);
}

void counters_count(struct pmu *pmu, bool user, const struct work *work, uint64_t cycles)
{
	/* An overflow may freeze the counters, but all of them have seen the work before it. */
	uint64_t running = pmu->core.running[user];

	if (cycles && (pmu->core.global_control & GLOBAL_METRICS))
		metrics_count(pmu, user);
	for_each_bit(index, running) {
		struct counter *counter = &pmu->core.at[index];
		uint64_t amount = amount_of(pmu, counter, work, cycles);

		if (details_of(counter))
			counter->short_runs += work->of[EVENT_TICKS] >= events_left(pmu, index);
		if (counter->select & SELECT_THRESHOLDS)
			amount = apply_thresholds(counter, amount, cycles);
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

/* An overflow that brings no interrupt or record can be found afterwards, so it limits nothing. */
static uint64_t limiting(const struct pmu *pmu, bool user)
{
	return pmu->core.running[user] & (pmu->core.interrupting | pmu->pebs.sampling);
}

static bool has_alarm(const struct counter *counter)
{
	uint64_t details = details_of(counter);

	return details && !(counter->select & SELECT_THRESHOLDS) &&
	       ((details & SIMULATED_DETAILS) || counter->short_runs >= MOST_SHORT_RUNS);
}

void counters_interest(const struct pmu *pmu, bool user, struct interest *interest)
{
	interest->details = pmu_details(pmu, user);
	interest->alarm_count = 0;
	for_each_bit(index, limiting(pmu, user))
		if (has_alarm(&pmu->core.at[index]))
			interest->alarms[interest->alarm_count++] = (struct alarm){
				details_of(&pmu->core.at[index]), events_left(pmu, index)};
}

void counters_horizon(const struct pmu *pmu, bool user, struct work *limit)
{
	for_each_bit(index, limiting(pmu, user)) {
		const struct counter *counter = &pmu->core.at[index];
		uint64_t left = counter_until_wrap(counter);

		if (has_alarm(counter))
			continue;
		if (pmu->pebs.armed & BIT(index))
			limit->of[EVENT_TICKS] = 1;
		else if (counter->select & SELECT_THRESHOLDS)
			lower(&limit->of[EVENT_TICKS], thresholds_let_it_count(counter)
							       ? ticks_for_cycles(pmu, left)
							       : NEVER);
		else if (counter->event < WORK_KINDS)
			lower(&limit->of[counter->event], left);
		else if (counter->made_up)
			lower(&limit->of[EVENT_INSTRUCTIONS], instructions_until(counter, left));
		else if (details_of(counter))
			lower(&limit->of[EVENT_TICKS], left);
		else if (counter->event == EVENT_CYCLES)
			lower(&limit->of[EVENT_TICKS], ticks_for_cycles(pmu, left));
		else if (counter->event == EVENT_BUS_CYCLES)
			lower(&limit->of[EVENT_TICKS], ticks_until_bus_cycle(pmu, counter, left));
		else if (counter->event == EVENT_SLOTS)
			lower(&limit->of[EVENT_TICKS],
			      ticks_for_cycles(pmu, (left - 1) / SLOTS_PER_CYCLE + 1));
	}
}
