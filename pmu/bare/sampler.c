#include "pmu/bare/sampler.h"

#include "arch/x86/apic.h"
#include "arch/x86/time.h"
#include "arch/x86/user.h"
#include "pmu/bare/sampler_state.h"

#define SAMPLE_CAPACITY (MAX_PERIODS + MAX_PERIODS / 4)
#define MAX_TOP_UPS	8

#define COST_PERIOD  50000
#define COST_PERIODS 4
#define COST_ROUNDS  3

PER_CPU(volatile struct sampler_state, sampler_state);
static PER_CPU(struct pmi_sample[SAMPLE_CAPACITY], samples);
static PER_CPU(struct pmi_sample *, first_sample);

static bool has_witness(const struct sampler *sampler)
{
	return sampler->witness != NO_COUNTER;
}

void sampler_start(const struct sampler *sampler)
{
	const struct global_registers *global = &this_pmu()->caps.global;
	uint64_t witness = has_witness(sampler) ? BIT(sampler->witness) : 0;
	uint64_t beside = witness | sampler->companions;
	uint64_t mask = counter_mask(sampler->counter);
	bool never_freeze = erratum(ERRATUM_STATUS_CLEARS_ONLY_ENABLED);
	struct pmi_sample *buffer = sampler->buffer ? sampler->buffer : *this_cpu(samples);

	*this_cpu(first_sample) = buffer;
	*this_cpu(sampler_state) = (struct sampler_state){
		.counter_msr = counter_msr(sampler->counter),
		.counter_mask = mask,
		.top_bit = mask ^ mask >> 1,
		.period = sampler->period,
		.control_msr = global->control,
		.frozen = global_control_for(beside | (never_freeze ? BIT(sampler->counter) : 0)),
		.thawed = global_control_for(beside | BIT(sampler->counter)),
		.reset_msr = global->status_reset,
		.status_bit = BIT(sampler->counter),
		.apic = (uintptr_t)apic_mmio_address(0),
		.lvt = delivery_lvt(sampler->delivery),
		.next = buffer,
		.last = buffer + (sampler->buffer ? sampler->capacity : SAMPLE_CAPACITY),
		.echo_until = sampler->period / 4,
	};
	if (witness) {
		counter_write(sampler->witness, 0);
		counter_select_raw(sampler->witness, sampler->witness_select);
	}
	counter_arm(sampler->counter, sampler->period);
	counter_select_raw(sampler->counter, sampler->select | EVTSEL_INT);
	set_gate(delivery_vector(sampler->delivery),
		 sampler_entries[global->control != 0][apic_is_x2apic()]
				[sampler->delivery == DELIVERY_FIXED]);
	apic_write(APIC_LVTPC, delivery_lvt(sampler->delivery));
	counters_start(beside | BIT(sampler->counter));
}

uint64_t sampler_delivered(void)
{
	return (uint64_t)(this_cpu(sampler_state)->next - *this_cpu(first_sample));
}

uint64_t sampler_hand_over(void)
{
	struct pmi_sample *first = *this_cpu(first_sample);

	/* This is one instruction, so that no PMI comes between the reading and the emptying. */
	return (uint64_t)(__atomic_exchange_n(&this_cpu(sampler_state)->next, first,
					      __ATOMIC_RELAXED) -
			  first);
}

static int64_t sampler_position(const struct sampler *sampler)
{
	uint64_t value = counter_read(sampler->counter);

	if (!counter_wrapped(sampler->counter, value))
		value |= ~counter_mask(sampler->counter);
	return (int64_t)value;
}

static void await_due_pmi(const struct sampler *sampler)
{
	uint64_t delivered = sampler_delivered();
	uint64_t deadline = deadline_in_us(PMI_PATIENCE_US);

	if (sampler_position(sampler) < 0)
		return;
	while (sampler_delivered() == delivered && !deadline_passed(deadline))
		cpu_pause();
}

struct sampled sampler_finish(const struct sampler *sampler, uint64_t known_events)
{
	volatile struct sampler_state *state = this_cpu(sampler_state);
	uint64_t in_time = sampler_delivered();

	/* KVM drops a PMI whose counter is stopped first. */
	await_due_pmi(sampler);
	/* From here on, a handler must not start the counters again. */
	state->frozen = global_control_for(0);
	state->thawed = global_control_for(0);
	counters_stop();
	await_due_pmi(sampler);
	delivery_settle();
	delivery_close();

	struct ledger_readings readings = {
		.period = sampler->period,
		.known_events = known_events,
		.samples = *this_cpu(first_sample),
		.delivered = sampler_delivered(),
		.merged = state->merged,
		.late = sampler_delivered() - in_time,
		.duplicate = state->duplicate,
		.spurious = state->spurious,
		.position = sampler_position(sampler),
		.has_witness = has_witness(sampler),
		.witness = has_witness(sampler) ? counter_read(sampler->witness) : 0,
		.may_skip_zero = traits()->may_skip_zero,
	};

	counters_reset();
	return (struct sampled){
		.ledger = ledger_close(&readings),
		.had_witness = readings.has_witness,
		.samples = readings.samples,
	};
}

struct sampler sampler_for(const struct sampling *sampling)
{
	uint64_t select = this_pmu()->caps.events[sampling->event].code | sampling->counted_rings;

	return (struct sampler){
		.counter = sampling->counter,
		.witness = sampling_witness(sampling),
		.select = select,
		.witness_select = select,
		.period = sampling->period,
		.delivery = sampling->delivery,
	};
}

static bool near_wrap(const struct sampler *sampler)
{
	int64_t period = (int64_t)sampler->period;
	int64_t into_period = (sampler_position(sampler) % period + period) % period;

	return into_period < period / 8 || into_period > period - period / 8;
}

struct sampled sample(struct sampling sampling)
{
	sampling = sampling_completed(sampling);

	struct sampler sampler = sampler_for(&sampling);
	uint64_t length = sampling.instructions;
	uint64_t instructions = 0;
	uint64_t visits = 0;

	/*
	 * Over-counting may move the run's end next to a wrap, where a PMI could rightly come or
	 * not. The run then goes on for another half period.
	 */
	sampler_start(&sampler);
	do {
		if (sampling.ring == RING3)
			user_call(work_exactly, length, 0);
		else
			work_exactly(length, 0);
		instructions += length;
		length = sampling.period / 2;
	} while (++visits <= MAX_TOP_UPS && near_wrap(&sampler));

	bool known = sampling.event == EVENT_INSTRUCTIONS;
	struct sampled run = sampler_finish(&sampler, known ? instructions : 0);
	int64_t overhead = (int64_t)(visits * this_pmu()->ring3_overhead);

	/*
	 * The overhead is only measured, so it may reduce an excess but never turn it into a
	 * deficit.
	 */
	if (known && sampling.counted_rings == RING3 && run.ledger.excess >= 0)
		run.ledger.excess = MAX(run.ledger.excess - overhead, 0);
	run.instructions = instructions;
	return run;
}

/* What the witness counts in ring 0 during one visit to ring 3, and the PMIs in that time. */
static uint64_t ring0_cost(const struct sampler *sampler, uint64_t instructions, uint64_t *pmis)
{
	sampler_start(sampler);
	uint64_t before = counter_read(sampler->witness);

	user_call(work_exactly, instructions, 0);
	uint64_t cost = counter_read(sampler->witness) - before;

	*pmis = sampler_delivered();
	sampler_finish(sampler, 0);
	return cost;
}

uint64_t handler_instructions(enum delivery delivery)
{
	struct sampling sampling = sampling_of_instructions(COST_PERIOD, COST_PERIODS);

	sampling.delivery = delivery;
	sampling.counted_rings = RING3;

	struct sampler sampler = sampler_for(&sampling);
	uint64_t with_pmis = UINT64_MAX;
	uint64_t without = UINT64_MAX;

	if (!has_witness(&sampler))
		return 0;
	sampler.witness_select ^= BOTH_RINGS;
	for (unsigned round = 0; round < COST_ROUNDS; round++) {
		uint64_t pmis;
		uint64_t cost = ring0_cost(&sampler, LOOP_INSTRUCTIONS, &pmis);

		without = MIN(without, cost);
		cost = ring0_cost(&sampler, sampling.instructions, &pmis);
		if (pmis == COST_PERIODS)
			with_pmis = MIN(with_pmis, cost);
	}
	if (with_pmis == UINT64_MAX || with_pmis < without)
		return 0;
	return (with_pmis - without + COST_PERIODS / 2) / COST_PERIODS;
}
