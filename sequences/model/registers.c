/* What WRMSR and RDMSR do. A bit that no manual promises may fault, hold or vanish. */
#include "sequences/model/state.h"

#define INUSE_PMI BIT(63)
/* The other status bits are flags that belong to no counter. */
#define COUNTER_BITS (GENERAL_COUNTERS | FIXED_COUNTERS)

static const struct work one_instruction = {.instructions = 1};

static bool is_amds(const struct model *model)
{
	return model->pmu->cpu.vendor == VENDOR_AMD;
}

/* A hypervisor may refuse or ignore DEBUGCTL's freeze bit, as the check pmi_freeze also allows. */
static bool promises_freeze(const struct model *model)
{
	const struct identity *cpu = &model->pmu->cpu;

	return !cpu->is_guest && cpu->vendor == VENDOR_INTEL &&
	       !is_one_of(cpu, UARCH_FREEZE_UNPROVEN) && cpu->core_type < CORE_EFFICIENCY &&
	       model->pmu->caps.version >= 2;
}

static bool freezes_by_status(const struct model *model)
{
	return !is_amds(model) && model->pmu->caps.version >= 4;
}

static uint64_t held_select_bits(const struct model *model)
{
	bool has_high_bits = is_amds(model) && !is_one_of(&model->pmu->cpu, UARCH(K8));

	return (MASK(32) & ~EVTSEL_PIN_CONTROL & ~EVTSEL_ANY_THREAD) |
	       (has_high_bits ? EVTSEL_EVENT_HIGH : 0);
}

static uint64_t fixed_control_bits(const struct model *model)
{
	uint64_t bits = 0;

	for_each_bit(number, model->pmu->caps.counters >> FIRST_FIXED)
		bits |= (FIXED_CTRL_OS | FIXED_CTRL_USR | FIXED_CTRL_PMI)
			<< number * FIXED_CTRL_BITS;
	return bits;
}

/* The bits that a write may set without a fault. */
static uint64_t legal_bits(const struct model *model, struct pmu_register reg)
{
	uint64_t counters = model->pmu->caps.counters;
	uint64_t held = held_select_bits(model);

	switch (reg.kind) {
	case REGISTER_SELECT:
		return held | (held & EVTSEL_EVENT_HIGH ? EVTSEL_GUEST_ONLY | EVTSEL_HOST_ONLY : 0);
	case REGISTER_COUNT:
		return width_mask(model->target, reg.counter);
	case REGISTER_NARROW_COUNT:
		return UINT64_MAX;
	case REGISTER_FIXED_CONTROL:
		return fixed_control_bits(model);
	case REGISTER_STATUS_RESET:
		return counters |
		       (freezes_by_status(model) && promises_freeze(model) ? GLOBAL_STATUS_CTR_FRZ
									   : 0);
	case REGISTER_DEBUGCTL:
		return promises_freeze(model) ? DEBUGCTL_FREEZE_ON_PMI : 0;
	case REGISTER_PEBS_ENABLE:
		return BIT(model->target->pebs.counter) & counters;
	default:
		return counters;
	}
}

static bool may_be_missing(const struct model *model, enum register_kind kind)
{
	return kind == REGISTER_UNLISTED ||
	       (model->pmu->traits.may_omit_registers &&
		(kind == REGISTER_STATUS_SET || kind == REGISTER_IN_USE));
}

static enum demand demand_of_write(const struct model *model, struct pmu_register reg,
				   uint64_t value)
{
	bool is_intels = model->pmu->cpu.vendor == VENDOR_INTEL;
	bool is_legal = !(value & ~legal_bits(model, reg));

	if (may_be_missing(model, reg.kind))
		return DEMAND_NOTHING;
	if (reg.kind == REGISTER_STATUS || reg.kind == REGISTER_IN_USE)
		return is_intels ? DEMAND_FAULT : DEMAND_NOTHING;
	if (!is_legal && is_intels && reg.kind == REGISTER_COUNT && !is_fixed(reg.counter))
		return DEMAND_FAULT;
	return is_legal ? DEMAND_NO_FAULT : DEMAND_NOTHING;
}

static uint64_t select_of_field(uint64_t fixed_control, unsigned counter)
{
	uint64_t field = fixed_control >> (counter - FIRST_FIXED) * FIXED_CTRL_BITS;

	return EVTSEL_EN | (field & FIXED_CTRL_OS ? RING0 : 0) |
	       (field & FIXED_CTRL_USR ? RING3 : 0) | (field & FIXED_CTRL_PMI ? EVTSEL_INT : 0) |
	       (field & FIXED_CTRL_ANY_THREAD ? EVTSEL_ANY_THREAD : 0);
}

/* The counters whose controls the write changes. */
static uint64_t changed_by(const struct model *model, struct pmu_register reg, uint64_t value)
{
	uint64_t counters = model->pmu->caps.counters;
	uint64_t changed = 0;

	switch (reg.kind) {
	case REGISTER_SELECT:
		return value != model->tallies[reg.counter].select ? BIT(reg.counter) : 0;
	case REGISTER_FIXED_CONTROL:
		for_each_bit(counter, counters & FIXED_COUNTERS) {
			if (select_of_field(value, counter) !=
			    select_of_field(model->fixed_control, counter))
				changed |= BIT(counter);
		}
		return changed;
	case REGISTER_GLOBAL_CONTROL:
		return counters & ((value ^ model->global_control.least) |
				   (value ^ model->global_control.most));
	case REGISTER_PEBS_ENABLE:
		return counters & (value ^ model->pebs_enable);
	default:
		return 0;
	}
}

/* An overflow that is still open may freeze the counters again. */
static void thaw(struct model *model)
{
	model->is_frozen = false;
	model->freezers = 0;
	for (unsigned i = 0; i < model->open_count; i++)
		model->open[i].owes_freeze = false;
	review_overflows(model);
	model->freezers |= model->freezers ? EARLIER_FREEZER : 0;
}

static void reset_status(struct model *model, uint64_t bits)
{
	model->status.least &= ~bits;
	if (!erratum_of(&model->pmu->cpu, ERRATUM_STATUS_CLEARS_ONLY_ENABLED))
		model->status.most &= ~bits;
	for (unsigned i = 0; i < model->open_count; i++) {
		struct overflow *overflow = &model->open[i];

		if (bits & BIT(overflow->counter)) {
			overflow->owes_status = false;
			overflow->owes_pmi &= !model->target->slack;
		}
	}
	if (bits & GLOBAL_STATUS_CTR_FRZ && freezes_by_status(model))
		thaw(model);
}

/* The SDM neither promises nor rules out a PMI when software sets a status bit. */
static void set_status(struct model *model, uint64_t bits)
{
	model->status.least |= bits & model->pmu->caps.counters;
	model->status.most |= bits & COUNTER_BITS;
	if (bits & GLOBAL_STATUS_CTR_FRZ || (model->freezes_on_pmi && bits & model->interrupting))
		model->freezers |= EARLIER_FREEZER;
	if (bits & model->interrupting)
		allow_pmi(model);
}

static void set_debugctl(struct model *model, uint64_t value)
{
	model->freezes_on_pmi = value & DEBUGCTL_FREEZE_ON_PMI;
	model->lbr_is_known &= !model->lbr_is_on && !(value & DEBUGCTL_LBR);
	for (unsigned i = 0; i < model->open_count; i++)
		model->open[i].owes_freeze = false;
	review_overflows(model);
}

static void apply(struct model *model, struct pmu_register reg, uint64_t value)
{
	switch (reg.kind) {
	case REGISTER_SELECT:
		select_event(model, reg.counter, value);
		break;
	case REGISTER_NARROW_COUNT:
	case REGISTER_COUNT:
		value = reg.kind == REGISTER_COUNT ? value : (uint64_t)(int64_t)(int32_t)value;
		load_count(model, reg.counter, value & width_mask(model->target, reg.counter));
		break;
	case REGISTER_FIXED_CONTROL:
		model->fixed_control = value;
		for_each_bit(counter, model->pmu->caps.counters & FIXED_COUNTERS)
			select_event(model, counter, select_of_field(value, counter));
		break;
	case REGISTER_GLOBAL_CONTROL:
		model->global_control = (struct bounds){value, value};
		if (!freezes_by_status(model))
			thaw(model);
		break;
	case REGISTER_STATUS_RESET:
		reset_status(model, value);
		break;
	case REGISTER_STATUS_SET:
		set_status(model, value);
		break;
	case REGISTER_DEBUGCTL:
		set_debugctl(model, value);
		break;
	case REGISTER_PEBS_ENABLE:
		model->pebs_enable = value;
		break;
	default:
		break;
	}
}

/* A counter that CPUID does not list may be there, and then nothing is known of its PMIs. */
static void write_unlisted(struct model *model, struct pmu_register reg, uint64_t value)
{
	if (reg.counter == NO_COUNTER || !value)
		return;
	model->status.most |= BIT(reg.counter);
	model->has_unlisted_counter = true;
}

/*
 * If a counter wraps on the very WRMSR that reprograms it, KVM goes by the INT bit of its old
 * event.
 */
static void excuse_stale_int_bits(struct model *model, uint64_t counters, unsigned older)
{
	for (unsigned i = older; i < model->open_count; i++) {
		if (counters & BIT(model->open[i].counter)) {
			model->open[i].owes_pmi = false;
			model->open[i].has_int = true;
		}
	}
	review_overflows(model);
}

/* A counter may or may not count the WRMSR that starts, stops or loads it. */
void write_register(struct model *model, const struct step *step)
{
	struct pmu_register reg = register_at(model->target, step->number);
	uint64_t value = value_written(model->target, step);

	if (!demand_access(model, demand_of_write(model, reg, value)))
		return;

	bool loads = reg.kind == REGISTER_COUNT || reg.kind == REGISTER_NARROW_COUNT;
	bool may_thaw = model->freezers &&
			(reg.kind == REGISTER_GLOBAL_CONTROL || reg.kind == REGISTER_STATUS_RESET);
	uint64_t changed = changed_by(model, reg, value);
	uint64_t unsure = changed | (loads ? BIT(reg.counter) : 0) | (may_thaw ? UINT64_MAX : 0);

	count_trap(model, one_instruction, loads ? ~BIT(reg.counter) : UINT64_MAX, unsure);
	if (reg.kind == REGISTER_UNLISTED)
		write_unlisted(model, reg, value);
	apply(model, reg, value);
	rearm(model, changed);
	/* On silicon, a status bit that meets a new INT bit may raise a PMI. */
	if (model->target->slack && changed & model->interrupting & model->status.most)
		allow_pmi(model);

	unsigned older = model->open_count;

	count_trap(model, one_instruction, unsure, unsure);
	if (is_excused(model, EXCUSE_STALE_INT_BIT))
		excuse_stale_int_bits(model, changed, older);
}

static void judge_status(struct model *model)
{
	uint64_t value = ruling_now(model)->value;
	uint64_t listed = model->pmu->caps.counters;
	uint64_t judged = is_excused(model, EXCUSE_RESERVED_STATUS) ? listed : COUNTER_BITS;
	uint64_t settled = judged & (model->status.least | ~possible_status(model));
	uint64_t expected = model->status.least | (model->is_frozen ? GLOBAL_STATUS_CTR_FRZ : 0);

	if (freezes_by_status(model) && (model->is_frozen || !model->freezers))
		settled |= GLOBAL_STATUS_CTR_FRZ;

	uint64_t wrong = demand_bits(model, expected, settled);
	unsigned counter = first_counter(wrong & COUNTER_BITS);

	if (counter != NO_COUNTER)
		object(model, model->step,
		       value & BIT(counter) ? DISCORD_UNDUE_STATUS : DISCORD_NO_STATUS, counter);
	else if (wrong)
		object(model, model->step, DISCORD_CONTROL, NO_COUNTER);
	/* PEBS clears the bit of its counter by itself. */
	model->status.least = value & listed & ~model->pebs_enable;
	model->status.most = (value & COUNTER_BITS) | (model->status.most & ~listed);
}

static uint64_t in_use(const struct model *model)
{
	uint64_t bits = model->interrupting || model->pebs_enable ? INUSE_PMI : 0;

	for_each_bit(counter, model->pmu->caps.counters) {
		if (model->tallies[counter].select & (is_fixed(counter) ? BOTH_RINGS : 0xff))
			bits |= BIT(counter);
	}
	return bits;
}

/* Before version 4, a freeze clears the global control. */
static uint64_t wrong_in_global_control(struct model *model)
{
	struct bounds bits = model->global_control;

	if (!freezes_by_status(model) && model->freezers)
		bits = (struct bounds){0, model->is_frozen ? 0 : bits.most};
	return demand_bits(model, bits.least,
			   model->pmu->caps.counters & (bits.least | ~bits.most));
}

/* Of the bits that are not promised, those that were written as 0 must still read as 0. */
static uint64_t wrong_in_control(struct model *model, struct pmu_register reg)
{
	uint64_t select = reg.kind == REGISTER_SELECT ? model->tallies[reg.counter].select : 0;

	switch (reg.kind) {
	case REGISTER_SELECT:
		return demand_bits(model, select, held_select_bits(model) | ~select);
	case REGISTER_FIXED_CONTROL:
		return demand_bits(model, model->fixed_control,
				   fixed_control_bits(model) | ~model->fixed_control);
	case REGISTER_GLOBAL_CONTROL:
		return wrong_in_global_control(model);
	case REGISTER_IN_USE:
		return demand_bits(model, in_use(model),
				   model->pmu->caps.counters_in_leaf_a |
					   (model->has_unlisted_counter ? 0 : INUSE_PMI));
	case REGISTER_DEBUGCTL:
		return demand_bits(model, model->freezes_on_pmi ? DEBUGCTL_FREEZE_ON_PMI : 0,
				   legal_bits(model, reg));
	case REGISTER_PEBS_ENABLE:
		return demand_bits(model, model->pebs_enable,
				   legal_bits(model, reg) | ~model->pebs_enable);
	default:
		return 0;
	}
}

void read_register(struct model *model, uint32_t msr)
{
	struct pmu_register reg = register_at(model->target, msr);
	bool is_for_writing = reg.kind == REGISTER_STATUS_RESET || reg.kind == REGISTER_STATUS_SET;

	if (!demand_access(model, may_be_missing(model, reg.kind) || is_for_writing
					  ? DEMAND_NOTHING
					  : DEMAND_NO_FAULT))
		return;
	ruling_now(model)->has_read = true;
	if (reg.kind == REGISTER_COUNT || reg.kind == REGISTER_NARROW_COUNT)
		judge_count(model, reg.counter, false);
	else if (reg.kind == REGISTER_STATUS)
		judge_status(model);
	else if (wrong_in_control(model, reg))
		object(model, model->step, DISCORD_CONTROL, NO_COUNTER);
	count_trap(model, one_instruction, UINT64_MAX, 0);
}
