/*
 * A sequence sets up a few counters, its cast, does things to them, and reads the results. Each
 * sequence has only some of the rarer features, so that those features meet often.
 */
#include "sequences/generator.h"

#include "pmu/microarchitecture.h"

/* A guest may have only four counters, and its host may keep one of them. */
#define MOST_COUNTERS 3
#define LONG_PERIOD   1100000

struct cast {
	unsigned size;
	unsigned counters[MOST_COUNTERS];
	uint64_t mask, fixed_control;
	/* For each counter of the cast, the instructions that it takes to count one event. */
	unsigned pace[MOST_COUNTERS];
};

struct writer {
	const struct target *target;
	struct sequence *sequence;
	uint64_t random;
	struct cast cast;
	bool in_ring3; /* Most of the work and most of the counting is in this ring. */
	bool freezes, has_handler, is_long;
	uint64_t distance; /* The last counter to be loaded wraps after this many instructions. */
};

/* SplitMix64, by Steele, Lea and Flood. */
static uint64_t next_random(struct writer *writer)
{
	uint64_t mixed = writer->random += 0x9e3779b97f4a7c15;

	mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9;
	mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111eb;
	return mixed ^ mixed >> 31;
}

static uint64_t between(struct writer *writer, uint64_t least, uint64_t most)
{
	return least + next_random(writer) % (most - least + 1);
}

static bool percent(struct writer *writer, unsigned chance)
{
	return between(writer, 1, 100) <= chance;
}

static unsigned any_bit(struct writer *writer, uint64_t mask)
{
	for (uint64_t skipped = between(writer, 0, count_bits(mask) - 1); skipped; skipped--)
		mask &= mask - 1;
	return next_bit(mask, 0);
}

static const struct capabilities *caps_of(const struct writer *writer)
{
	return &writer->target->pmu->caps;
}

static void add(struct writer *writer, struct step step)
{
	if (writer->sequence->count < MAX_STEPS)
		writer->sequence->steps[writer->sequence->count++] = step;
}

static void add_word(struct writer *writer, enum step_kind kind, enum word word)
{
	add(writer, (struct step){.kind = kind, .word = word});
}

/* Returns one of the register's addresses at random, or 0 if it has none. */
static uint32_t address(struct writer *writer, enum register_kind kind, unsigned counter)
{
	uint32_t msrs[MAX_ADDRESSES];
	unsigned count = addresses_of(writer->target, (struct pmu_register){kind, counter}, msrs);

	return count ? msrs[between(writer, 0, count - 1)] : 0;
}

static void write(struct writer *writer, enum register_kind kind, unsigned counter, uint64_t value)
{
	uint32_t msr = address(writer, kind, counter);

	if (msr)
		add(writer, (struct step){.kind = STEP_WRMSR, .number = msr, .value = value});
}

static void read(struct writer *writer, enum register_kind kind, unsigned counter)
{
	uint32_t msr = address(writer, kind, counter);

	if (msr)
		add(writer, (struct step){.kind = STEP_RDMSR, .number = msr});
}

static unsigned any_place(struct writer *writer)
{
	return (unsigned)between(writer, 0, writer->cast.size - 1);
}

static bool any_ring(struct writer *writer)
{
	return writer->in_ring3 == percent(writer, 85);
}

static uint64_t any_rings(struct writer *writer)
{
	if (percent(writer, 20))
		return percent(writer, 85) ? BOTH_RINGS : 0;
	return writer->in_ring3 == percent(writer, 90) ? RING3 : RING0;
}

/* Returns random bits of a select that qualify or change the plain event. */
static uint64_t any_variation(struct writer *writer, enum event event)
{
	const struct identity *cpu = &writer->target->pmu->cpu;
	bool has_any_thread = cpu->vendor == VENDOR_INTEL && !cpu->is_guest &&
			      (caps_of(writer)->version == 3 || caps_of(writer)->version == 4);

	if (event == EVENT_CYCLES && percent(writer, 50))
		return EVTSEL_CMASK(between(writer, 1, 2)) |
		       (percent(writer, 40) ? EVTSEL_INV : 0) |
		       (percent(writer, 30) ? EVTSEL_EDGE : 0);
	if (!percent(writer, 6))
		return 0;
	if (cpu->vendor != VENDOR_AMD || is_one_of(cpu, UARCH(K8)))
		return has_any_thread ? EVTSEL_ANY_THREAD : 0;
	return percent(writer, 50) ? between(writer, 1, 3) * EVTSEL_GUEST_ONLY : BIT(32);
}

static enum event any_event(struct writer *writer, unsigned counter)
{
	static const enum event others[] = {EVENT_BRANCHES, EVENT_BRANCHES, EVENT_CONDITIONALS,
					    EVENT_CYCLES,   EVENT_CYCLES,   EVENT_REFERENCE_CYCLES};
	enum event event = others[between(writer, 0, ARRAY_SIZE(others) - 1)];
	bool is_offered = caps_of(writer)->events[event].counters & BIT(counter);

	return is_offered && percent(writer, 45) ? event : EVENT_INSTRUCTIONS;
}

static void select_fixed(struct writer *writer, unsigned counter, uint64_t select)
{
	unsigned shift = (counter - FIRST_FIXED) * FIXED_CTRL_BITS;
	uint64_t field = (select & RING0 ? FIXED_CTRL_OS : 0) |
			 (select & RING3 ? FIXED_CTRL_USR : 0) |
			 (select & EVTSEL_INT ? FIXED_CTRL_PMI : 0);

	writer->cast.fixed_control &= ~(MASK(FIXED_CTRL_BITS) << shift);
	writer->cast.fixed_control |= (select & EVTSEL_EN ? field : field & FIXED_CTRL_PMI)
				      << shift;
	write(writer, REGISTER_FIXED_CONTROL, NO_COUNTER, writer->cast.fixed_control);
}

static void select_at(struct writer *writer, unsigned place, unsigned percent_enabled)
{
	unsigned counter = writer->cast.counters[place];
	uint64_t select = any_rings(writer) | (percent(writer, 80) ? EVTSEL_INT : 0) |
			  (percent(writer, percent_enabled) ? EVTSEL_EN : 0);

	if (is_fixed(counter)) {
		select_fixed(writer, counter, select);
		return;
	}

	enum event event = any_event(writer, counter);

	writer->cast.pace[place] = event == EVENT_INSTRUCTIONS ? 1
				   : event == EVENT_CYCLES     ? 50
							       : LOOP_INSTRUCTIONS;
	write(writer, REGISTER_SELECT, counter,
	      select | caps_of(writer)->events[event].code | any_variation(writer, event));
}

/* The glue and a step take 11 instructions, so a wrap may fall on any of the next few steps. */
static uint64_t any_distance(struct writer *writer)
{
	if (writer->distance && percent(writer, 25))
		return writer->distance + between(writer, 0, 3);
	if (writer->is_long)
		return between(writer, LONG_PERIOD, 2 * LONG_PERIOD);
	if (!percent(writer, writer->target->slack ? 10 : 35))
		return between(writer, 130, 3000);
	if (percent(writer, 30))
		return 1;
	return percent(writer, 50) ? between(writer, 2, 50)
				   : between(writer, 0, 3) * 11 + between(writer, 1, 2);
}

/*
 * Returns a count that is not aimed at the wrap, often one at which a carry, a sign or a width may
 * go wrong.
 */
static uint64_t any_count(struct writer *writer, uint64_t mask)
{
	if (percent(writer, 40))
		return percent(writer, 70) ? 0 : between(writer, 1, 2000);
	if (percent(writer, 50))
		return (BIT(between(writer, 31, count_bits(mask) - 1)) - between(writer, 0, 300));
	return next_random(writer) & mask;
}

static void load_at(struct writer *writer, unsigned place, unsigned percent_near_wrap)
{
	unsigned counter = writer->cast.counters[place];
	uint32_t wide = address(writer, REGISTER_COUNT, counter);
	uint32_t narrow = address(writer, REGISTER_NARROW_COUNT, counter);
	struct step step = {.kind = STEP_WRMSR,
			    .number = narrow && (!wide || percent(writer, 40)) ? narrow : wide,
			    .is_negative = percent(writer, percent_near_wrap)};

	if (step.is_negative) {
		writer->distance = any_distance(writer);
		step.value = MAX(writer->distance / writer->cast.pace[place], 1);
	} else {
		step.value = any_count(writer, width_mask(writer->target, counter));
		/* Bits above the width must fault, or be ignored by a narrow write. */
		if (!is_fixed(counter) && narrow && percent(writer, 10))
			step.value |= BIT(between(writer, 48, 63));
	}
	add(writer, step);
}

static void add_run(struct writer *writer, bool is_long_enough)
{
	uint64_t length = percent(writer, 25) && !is_long_enough ? between(writer, 10, 60)
								 : between(writer, 100, 2000);

	if (is_long_enough || percent(writer, 30))
		length += writer->distance + writer->target->slack;
	add(writer,
	    (struct step){.kind = STEP_RUN,
			  .number = (uint32_t)ALIGN_UP(length, LOOP_INSTRUCTIONS),
			  .in_ring3 = is_long_enough ? writer->in_ring3 : any_ring(writer)});
}

static void read_count_at(struct writer *writer, unsigned place)
{
	unsigned counter = writer->cast.counters[place];
	uint32_t wide = address(writer, REGISTER_COUNT, counter);

	if (percent(writer, 30))
		add(writer, (struct step){.kind = STEP_RDPMC,
					  .number = rdpmc_index(counter),
					  .in_ring3 = percent(writer, 15)});
	else
		read(writer, wide && percent(writer, 70) ? REGISTER_COUNT : REGISTER_NARROW_COUNT,
		     counter);
}

static uint64_t some_of_cast(struct writer *writer)
{
	return writer->cast.mask & (percent(writer, 50) ? UINT64_MAX : next_random(writer));
}

static void move_run(struct writer *writer)
{
	add_run(writer, false);
}

static void move_load(struct writer *writer)
{
	load_at(writer, any_place(writer), 65);
}

static void move_select(struct writer *writer)
{
	select_at(writer, any_place(writer), 70);
}

static void move_read_count(struct writer *writer)
{
	read_count_at(writer, any_place(writer));
}

static void move_global_control(struct writer *writer)
{
	write(writer, REGISTER_GLOBAL_CONTROL, NO_COUNTER,
	      percent(writer, 30) ? 0 : some_of_cast(writer));
}

/* A counter of cycles has such wide bounds that only two readings show whether it has stopped. */
static void move_stop(struct writer *writer)
{
	unsigned place = any_place(writer);

	if (caps_of(writer)->global.control && percent(writer, 30))
		write(writer, REGISTER_GLOBAL_CONTROL, NO_COUNTER,
		      writer->cast.mask & ~BIT(writer->cast.counters[place]));
	else
		select_at(writer, place, 0);
	read_count_at(writer, place);
	add_run(writer, false);
	read_count_at(writer, place);
}

static void move_status(struct writer *writer)
{
	bool thaws = writer->freezes && caps_of(writer)->version >= 4;

	if (percent(writer, 45))
		read(writer, REGISTER_STATUS, NO_COUNTER);
	else if (percent(writer, 75))
		write(writer, REGISTER_STATUS_RESET, NO_COUNTER,
		      some_of_cast(writer) | (thaws ? GLOBAL_STATUS_CTR_FRZ : 0));
	else
		write(writer, percent(writer, 85) ? REGISTER_STATUS_SET : REGISTER_STATUS,
		      NO_COUNTER, some_of_cast(writer));
}

static void move_lvtpc(struct writer *writer)
{
	add_word(writer, STEP_LVTPC, (enum word)between(writer, WORD_NMI, WORD_READ));
}

static void move_trap(struct writer *writer)
{
	bool forces = writer->target->can_force && percent(writer, 60);
	struct step step = {
		.kind = forces ? STEP_FORCED : STEP_CPUID,
		.word = forces ? (enum word)between(writer, WORD_NOP, WORD_BRANCH) : WORD_NONE,
		.in_ring3 = any_ring(writer),
	};

	for (uint64_t count = between(writer, 1, 2); count; count--)
		add(writer, step);
}

/* This may read a counter that the sequence leaves alone, which must not have changed. */
static void move_read_control(struct writer *writer)
{
	static const enum register_kind shared[] = {REGISTER_GLOBAL_CONTROL, REGISTER_FIXED_CONTROL,
						    REGISTER_IN_USE, REGISTER_DEBUGCTL};
	unsigned counter = any_bit(writer, percent(writer, 70) ? writer->cast.mask
							       : caps_of(writer)->counters);

	if (percent(writer, 40))
		read(writer, shared[between(writer, 0, ARRAY_SIZE(shared) - 1)], NO_COUNTER);
	else if (!(writer->cast.mask & BIT(counter)))
		read(writer, REGISTER_COUNT, counter);
	else
		read(writer, is_fixed(counter) ? REGISTER_FIXED_CONTROL : REGISTER_SELECT,
		     is_fixed(counter) ? NO_COUNTER : counter);
}

static void move_rdpmc(struct writer *writer)
{
	uint32_t absent = (uint32_t)BIT(between(writer, 6, 28));
	bool is_absent = percent(writer, 40);

	if (!is_absent)
		add_word(writer, STEP_PCE, percent(writer, 80) ? WORD_ON : WORD_OFF);
	add(writer, (struct step){.kind = STEP_RDPMC,
				  .number = (is_absent ? absent : 0) |
					    rdpmc_index(writer->cast.counters[0]),
				  .in_ring3 = !is_absent});
}

static void move_halt(struct writer *writer)
{
	bool is_guest = writer->target->pmu->cpu.is_guest;

	add(writer, (struct step){.kind = STEP_HALT,
				  .number = percent(writer, 10) ? 25000
					    : is_guest		? 300
								: 2000});
}

static void add_moves(struct writer *writer, uint64_t count)
{
	static const struct {
		void (*move)(struct writer *writer);
		unsigned percent;
	} moves[] = {
		{move_run, 25},	      {move_load, 16},	 {move_select, 9},
		{move_read_count, 6}, {move_status, 10}, {move_global_control, 7},
		{move_lvtpc, 6},      {move_trap, 8},	 {move_read_control, 5},
		{move_stop, 4},	      {move_rdpmc, 2},	 {move_halt, 2},
	};

	while (count--) {
		uint64_t drawn = between(writer, 0, 99);
		unsigned i = 0;

		for (; drawn >= moves[i].percent; i++)
			drawn -= moves[i].percent;
		moves[i].move(writer);
	}
}

static void choose_cast(struct writer *writer)
{
	const struct capabilities *caps = caps_of(writer);
	uint64_t left = caps->counters;
	unsigned size = percent(writer, 65) ? 1 : percent(writer, 70) ? 2 : MOST_COUNTERS;

	writer->cast = (struct cast){0};
	for (; writer->cast.size < size && left; writer->cast.size++) {
		unsigned counter = any_bit(writer, left);
		bool counts_instructions = caps->events[EVENT_INSTRUCTIONS].counters & BIT(counter);

		writer->cast.counters[writer->cast.size] = counter;
		writer->cast.pace[writer->cast.size] = counts_instructions ? 1 : 50;
		writer->cast.mask |= BIT(counter);
		left &= ~BIT(counter);
	}
}

/* The writes that start a counter come in varying order, so that any of them may be the last. */
static void set_up(struct writer *writer)
{
	bool starts_first = percent(writer, 30);

	choose_cast(writer);
	if (percent(writer, 85))
		add_word(writer, STEP_LVTPC, percent(writer, 75) ? WORD_NMI : WORD_FIXED);
	if (writer->has_handler)
		add(writer,
		    (struct step){.kind = STEP_HANDLER, .number = percent(writer, 50) ? 10 : 4000});
	if (writer->freezes)
		write(writer, REGISTER_DEBUGCTL, NO_COUNTER, DEBUGCTL_FREEZE_ON_PMI);
	if (starts_first)
		write(writer, REGISTER_GLOBAL_CONTROL, NO_COUNTER, writer->cast.mask);
	for (unsigned place = 0; place < writer->cast.size; place++) {
		struct sequence *sequence = writer->sequence;
		unsigned first = sequence->count;

		/*
		 * The load is generated second, as it depends on the event, but is mostly moved to
		 * the front.
		 */
		select_at(writer, place, 95);
		if (percent(writer, 85))
			load_at(writer, place, 85);
		if (sequence->count == first + 2 && percent(writer, 70)) {
			struct step select = sequence->steps[first];

			sequence->steps[first] = sequence->steps[first + 1];
			sequence->steps[first + 1] = select;
		}
	}
	if (!starts_first)
		write(writer, REGISTER_GLOBAL_CONTROL, NO_COUNTER,
		      percent(writer, 90) ? writer->cast.mask : some_of_cast(writer));
}

static void finish(struct writer *writer)
{
	add_run(writer, true);
	if (writer->freezes && percent(writer, 60)) {
		write(writer, REGISTER_STATUS_RESET, NO_COUNTER,
		      caps_of(writer)->version >= 4 ? GLOBAL_STATUS_CTR_FRZ : 0);
		write(writer, REGISTER_GLOBAL_CONTROL, NO_COUNTER, writer->cast.mask);
		move_run(writer);
	}
	for (unsigned place = 0; place < writer->cast.size; place++)
		read_count_at(writer, place);
	read(writer, REGISTER_STATUS, NO_COUNTER);
}

/*
 * A reset must clear only the status bits that it names. Overflows seldom set several, so this
 * does.
 */
static void juggle_status(struct writer *writer)
{
	uint64_t counters = caps_of(writer)->counters;

	write(writer, REGISTER_STATUS_SET, NO_COUNTER, counters & next_random(writer));
	write(writer, REGISTER_STATUS_RESET, NO_COUNTER, counters & next_random(writer));
	read(writer, REGISTER_STATUS, NO_COUNTER);
}

/* The other CPU gets a short sequence of its own, which must not affect this CPU's counters. */
static void visit_partner(struct writer *writer, const struct target *partner)
{
	struct writer visitor = *writer;

	visitor.target = partner;
	visitor.freezes = false;
	add(&visitor, (struct step){.kind = STEP_CPU, .number = 1});
	set_up(&visitor);
	add_moves(&visitor, between(&visitor, 0, 2));
	/* On silicon nothing confirms what the manuals say of INIT. */
	if (partner->pmu->cpu.is_guest && percent(&visitor, 30)) {
		add_word(&visitor, STEP_INIT, WORD_NONE);
		write(&visitor, REGISTER_GLOBAL_CONTROL, NO_COUNTER, 0);
		write(&visitor, REGISTER_GLOBAL_CONTROL, NO_COUNTER, visitor.cast.mask);
		add_word(&visitor, STEP_LVTPC, WORD_NMI);
	}
	finish(&visitor);
	add(&visitor, (struct step){.kind = STEP_CPU, .number = 0});
	writer->random = visitor.random;
}

/* PEBS may be turned on only while its counter is stopped. */
static void write_pebs_sequence(struct writer *writer)
{
	const struct pebs_event *event = &writer->target->pebs;
	unsigned pace = event->event == EVENT_INSTRUCTIONS ? 1 : LOOP_INSTRUCTIONS;

	writer->cast = (struct cast){1, {event->counter}, BIT(event->counter), 0, {pace}};
	writer->in_ring3 = true;
	if (is_fixed(event->counter))
		select_fixed(writer, event->counter, EVTSEL_EN | RING3);
	else
		write(writer, REGISTER_SELECT, event->counter, event->code | EVTSEL_EN | RING3);
	write(writer, REGISTER_PEBS_ENABLE, NO_COUNTER, writer->cast.mask);
	add_word(writer, STEP_LVTPC, WORD_NMI);
	for (uint64_t round = between(writer, 1, 3); round; round--) {
		load_at(writer, 0, 85);
		write(writer, REGISTER_GLOBAL_CONTROL, NO_COUNTER, writer->cast.mask);
		move_trap(writer);
		writer->distance += writer->target->slack + 1000;
		add_run(writer, percent(writer, 70));
		write(writer, REGISTER_GLOBAL_CONTROL, NO_COUNTER, 0);
		writer->distance = 0;
	}
	add_word(writer, STEP_PEBS, WORD_READ);
}

static void write_sequence(struct writer *writer, const struct target *partner,
			   enum step_kind disturbance)
{
	bool records_branches = writer->target->has_lbr && !writer->freezes && percent(writer, 2);

	set_up(writer);
	if (records_branches)
		add_word(writer, STEP_LBR, WORD_ON);
	add_moves(writer, between(writer, 0, 3));
	if (disturbance != STEP_KINDS)
		add_word(writer, disturbance, WORD_NONE);
	else if (partner->pmu && percent(writer, 3))
		visit_partner(writer, partner);
	add_moves(writer, between(writer, 0, 3));
	if (records_branches)
		add_word(writer, STEP_LBR, percent(writer, 70) ? WORD_READ : WORD_OFF);
	finish(writer);
	if (records_branches)
		add_word(writer, STEP_LBR, WORD_READ);
	if (percent(writer, 2))
		juggle_status(writer);
}

void generate(const struct target targets[STEP_CPUS], uint64_t seed, uint64_t number,
	      enum step_kind disturbance, struct sequence *sequence)
{
	struct writer writer = {.target = &targets[0], .sequence = sequence, .random = seed};
	const struct pmu *pmu = targets[0].pmu;

	writer.random = next_random(&writer) ^ number;
	writer.random = next_random(&writer);
	writer.in_ring3 = percent(&writer, 50);
	writer.has_handler = percent(&writer, 10);
	writer.is_long = between(&writer, 1, 300) <= 4;
	writer.freezes = pmu->cpu.vendor == VENDOR_INTEL && !pmu->cpu.is_guest &&
			 pmu->caps.global.control && percent(&writer, 6);
	sequence->count = 0;
	if (targets[0].has_pebs && disturbance == STEP_KINDS && percent(&writer, 2))
		write_pebs_sequence(&writer);
	else
		write_sequence(&writer, &targets[1], disturbance);
}
