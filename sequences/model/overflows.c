/*
 * Overflows, and the status bits and PMIs that they owe or allow. A PMI does not say whose it is,
 * so any PMI answers every open overflow, and all that may interrupt share one allowance.
 */
#include "sequences/model/state.h"

/* NOLINTBEGIN(bugprone-macro-parentheses): a declaration cannot have them */
#define for_each_overflow(each, model) \
	for (struct overflow *each = (model)->open; (each) < (model)->open + (model)->open_count; \
	     (each)++)
/* NOLINTEND(bugprone-macro-parentheses) */

static void grant_pmi(struct model *model, struct overflow *overflow)
{
	if (overflow->may_interrupt)
		return;
	overflow->may_interrupt = true;
	model->pmis_allowed++;
	ruling_now(model)->pmis_allowed++;
}

void review_overflows(struct model *model)
{
	bool may_lose_pmi =
		is_excused(model, EXCUSE_PMI_LOST_WITH_TWO) && count_bits(may_run(model)) > 1;

	for_each_overflow(overflow, model) {
		uint64_t bit = BIT(overflow->counter);

		overflow->has_int |= (model->interrupting & bit) != 0;
		if (!(model->interrupting & bit) || model->lvtpc_may_be_masked || may_lose_pmi)
			overflow->owes_pmi = false;
		if (overflow->has_int && model->lvtpc_may_be_open)
			grant_pmi(model, overflow);
		if (overflow->has_int && model->freezes_on_pmi)
			model->freezers |= bit;
	}
}

/* AMD promises the status bit only with INT, and Xen looks at the real status only in a PMI. */
static bool promises_status(const struct model *model, unsigned counter)
{
	const struct identity *cpu = &model->pmu->cpu;

	return model->interrupting & BIT(counter) ||
	       (cpu->vendor != VENDOR_AMD && (!cpu->is_guest || is_kvm_guest(cpu)));
}

static struct overflow *add_overflow(struct model *model, unsigned counter)
{
	/* Only a storm of PMIs fills the list, and such a storm has already been objected to. */
	model->open_count -= model->open_count == MAX_OVERFLOWS;
	model->open[model->open_count] = (struct overflow){.counter = counter, .step = model->step};
	return &model->open[model->open_count++];
}

static bool writes_records(const struct model *model, unsigned counter)
{
	const struct pebs_event *event = &model->target->pebs;
	uint64_t select = model->tallies[counter].select;

	return counter == event->counter && !model->pmu->traits.may_move_counters &&
	       (is_fixed(counter) || (select & ~BOTH_RINGS) == (event->code | EVTSEL_EN));
}

struct overflow *open_overflow(struct model *model, unsigned counter, int64_t certain_at)
{
	const struct tally *tally = &model->tallies[counter];
	struct overflow *overflow = add_overflow(model, counter);
	bool is_precise = model->pebs_enable & BIT(counter);
	bool owes = !tally->was_armed_late && !tally->may_be_unarmed;

	overflow->is_pending = true;
	overflow->certain_at = certain_at;
	overflow->owes_status = owes && !is_precise && promises_status(model, counter);
	/* No manual says whether a counter interrupts again while its status bit is still set. */
	overflow->owes_pmi = owes && !is_precise &&
			     !(model->target->slack && model->pmu->caps.global.status &&
			       model->status.most & BIT(counter));
	overflow->owes_record = owes && is_precise && writes_records(model, counter);
	overflow->owes_freeze = model->freezes_on_pmi;
	model->pebs_records.most += is_precise;
	return overflow;
}

void allow_pmi(struct model *model)
{
	add_overflow(model, NO_COUNTER)->has_int = true;
	review_overflows(model);
}

void confirm_overflows(struct model *model, unsigned counter, uint64_t gained,
		       uint64_t instructions)
{
	int64_t least = model->tallies[counter].least;

	for_each_overflow(overflow, model) {
		if (overflow->counter != counter || !overflow->is_pending ||
		    least < overflow->certain_at)
			continue;
		overflow->is_pending = false;
		overflow->step = model->step;
		if (gained && !model->in_handler)
			overflow->age = MIN((uint64_t)(least - overflow->certain_at), gained) *
					instructions / gained;
	}
}

static void drop_overflow(struct model *model, struct overflow *overflow)
{
	unsigned may_interrupt = 0;

	*overflow = model->open[--model->open_count];
	for_each_overflow(other, model)
		may_interrupt += other->may_interrupt;
	model->pmis_allowed = MIN(model->pmis_allowed, may_interrupt);
	model->unmask_may_race &= may_interrupt != 0;
}

void retract_overflow(struct model *model, unsigned counter)
{
	for_each_overflow(overflow, model) {
		if (overflow->counter != counter || !overflow->is_pending || overflow->is_invented)
			continue;
		if (overflow->may_interrupt && !model->pmis_allowed)
			object(model, model->step, DISCORD_UNDUE_PMI, NO_COUNTER);
		model->pmis_allowed -= overflow->may_interrupt && model->pmis_allowed;
		model->tallies[counter].may_have_wrapped = false;
		drop_overflow(model, overflow);
		return;
	}
}

void disturb_overflows(struct model *model, uint64_t counters)
{
	for_each_overflow(overflow, model) {
		if (counters & BIT(overflow->counter))
			overflow->owes_status = overflow->owes_pmi = overflow->owes_record = false;
	}
}

void abandon_overflows(struct model *model, unsigned counter)
{
	disturb_overflows(model, BIT(counter));
	for_each_overflow(overflow, model)
		overflow->is_pending &= overflow->counter != counter;
}

void age_overflows(struct model *model, uint64_t instructions)
{
	for_each_overflow(overflow, model)
		overflow->age += overflow->is_pending || model->in_handler ? 0 : instructions;
}

void close_overflows(struct model *model, uint64_t age)
{
	for (unsigned i = model->open_count; i--;) {
		struct overflow *overflow = &model->open[i];
		uint64_t bit = BIT(overflow->counter) & ~BIT(NO_COUNTER);

		if (overflow->is_pending || overflow->age < age)
			continue;
		if (overflow->owes_pmi) {
			model->judgement->of[overflow->step].pmis_due++;
			object(model, overflow->step, DISCORD_NO_PMI, overflow->counter);
		}
		model->status.most |= bit;
		model->status.least |= overflow->owes_status ? bit : 0;
		model->pebs_records.least += overflow->owes_record;
		model->may_hold_pmi |= bit && overflow->has_int && !overflow->is_answered;
		drop_overflow(model, overflow);
	}
}

uint64_t possible_status(const struct model *model)
{
	uint64_t status = model->status.most;

	for (unsigned i = 0; i < model->open_count; i++)
		status |= BIT(model->open[i].counter) & ~BIT(NO_COUNTER);
	return status;
}

/*
 * Neither manual says whether a PMI that meets the mask is dropped or held. On silicon, unmasking
 * beside a status bit may raise one too, as it does on Haswell.
 */
void write_lvtpc(struct model *model, enum word word)
{
	bool opens = word != WORD_MASKED;
	bool may_be_under_way = model->pmis_allowed && (model->target->slack || model->in_handler);

	model->lvtpc_may_be_open = opens;
	model->lvtpc_may_be_masked = !opens;
	if (opens) {
		model->deliveries = BIT(word) | (model->pmis_allowed ? model->deliveries : 0);
		model->unmask_may_race |= may_be_under_way;
	}
	if (opens && (model->may_hold_pmi || (model->target->slack && possible_status(model)))) {
		model->may_hold_pmi = false;
		allow_pmi(model);
	}
	review_overflows(model);
}

void take_pmi(struct model *model, enum word delivery)
{
	bool was_due = false;

	close_overflows(model, model->target->slack + PMI_PLACEMENT);
	if (!model->pmis_allowed)
		object(model, model->step, DISCORD_UNDUE_PMI, NO_COUNTER);
	else if (!(model->deliveries & BIT(delivery)))
		object(model, model->step, DISCORD_DELIVERY, NO_COUNTER);
	model->pmis_allowed -= model->pmis_allowed != 0;

	model->is_frozen |=
		model->open_count == 1 && model->open->owes_pmi && model->open->owes_freeze;
	for_each_overflow(overflow, model) {
		was_due |= overflow->owes_pmi;
		overflow->is_answered |= overflow->may_interrupt && model->open_count == 1;
		overflow->owes_pmi = false;
	}
	ruling_now(model)->pmis_due += was_due;

	if (model->pmu->caps.automask != AUTOMASK_NO)
		model->lvtpc_may_be_masked = true;
	if (model->pmu->caps.automask == AUTOMASK_YES && !model->unmask_may_race)
		model->lvtpc_may_be_open = false;
}
