/* What the model knows of one CPU. Where it cannot know, it keeps the least and the most. */
#pragma once

#include "sequences/model/model.h"

/* How an event's count follows from the work. */
enum rate {
	RATE_UNKNOWN,
	RATE_INSTRUCTIONS,
	RATE_BRANCHES,
	RATE_CONDITIONALS,
	RATE_CLOCK,
	RATE_SLOW_CLOCK,
	RATE_HARDLY_ANY,
};

struct tally {
	uint64_t select; /* A fixed counter's field is kept in this form too. */
	enum rate rate;
	bool may_count_less, may_count_more;
	/* The bounds of the count, less 2^width so that the wrap is at 0. */
	int64_t least, most;
	bool may_have_wrapped; /* The counter may have wrapped since it was written. */
	bool is_unjudged;      /* PEBS may have reloaded the counter since it was written. */
	bool was_armed_late;   /* The counter was started or written just before its wrap. */

	/* The rest is for KVM's bugs. KVM arms a perf event for each counter's overflow. */
	uint64_t since_armed;
	uint64_t lateness; /* The perf event overflows up to this many events after the counter. */
	bool may_be_unarmed;
};

/*
 * An overflow is open from the first moment at which it may have happened, until its status bit and
 * its PMI are overdue.
 */
struct overflow {
	unsigned counter; /* With NO_COUNTER, the entry only stands for a PMI that is allowed. */
	unsigned step;
	bool is_pending; /* The counter may not have reached `certain_at` yet. */
	int64_t certain_at;
	uint64_t age; /* At least this many instructions have retired since `certain_at`. */
	bool owes_status, owes_pmi, owes_record, owes_freeze;
	bool has_int, may_interrupt, is_answered;
	bool is_invented; /* An excuse allows this overflow although the counter does not wrap. */
};

#define MAX_OVERFLOWS (3 * MAX_STEPS + MAX_PMIS)
/* In `freezers`, this bit is a cause of a freeze that no counter stands for any longer. */
#define EARLIER_FREEZER BIT(NO_COUNTER)

struct bounds {
	uint64_t least, most;
};

struct model {
	const struct target *target;
	const struct pmu *pmu;
	uint64_t excuses;
	struct judgement *judgement;
	unsigned step;

	/* The counters whose own enable bit is set, and those whose INT bit is. */
	uint64_t enabled, interrupting;
	uint64_t fixed_control, pebs_enable;
	/* The bits that must be set, and those that may be. */
	struct bounds global_control, status;
	bool freezes_on_pmi, is_frozen;
	uint64_t freezers; /* The counters whose overflows may have caused a freeze. */
	bool allows_rdpmc_in_ring3;

	bool lvtpc_may_be_open, lvtpc_may_be_masked;
	/* A mask of WORD_NMI and WORD_FIXED: the ways in which a PMI may come. */
	uint64_t deliveries;
	bool unmask_may_race; /* LVTPC was unmasked while a PMI may have been on its way. */
	bool may_hold_pmi;    /* An overflow met a masked LVTPC. */
	bool in_handler;
	unsigned pmis_allowed;

	bool lbr_is_on, lbr_is_known;
	struct bounds lbr_entries, pebs_records;

	bool has_unlisted_counter; /* A counter that CPUID does not list took a write. */
	unsigned open_count;

	/* Only the fields above this line are cleared when the model starts anew. */
	struct tally tallies[MAX_COUNTERS];
	struct overflow open[MAX_OVERFLOWS];
};

static inline bool is_excused(const struct model *model, enum excuse excuse)
{
	return model->excuses & BIT(excuse);
}

static inline struct ruling *ruling_now(const struct model *model)
{
	return &model->judgement->of[model->step];
}

static inline uint64_t may_run(const struct model *model)
{
	return model->is_frozen ? 0 : model->enabled & model->global_control.most;
}

/* In rulings.c. */
void object(struct model *model, unsigned step, enum discord discord, unsigned counter);
/* Returns the bits of the mask in which the step's reading is not as expected. */
uint64_t demand_bits(struct model *model, uint64_t expected, uint64_t mask);
/* Returns whether the step went without a fault. */
bool demand_access(struct model *model, enum demand demand);

/* In counts.c. */
void select_event(struct model *model, unsigned counter, uint64_t select);
void count_work(struct model *model, const struct work *work);
/* Counts one instruction that a hypervisor may emulate. The counters in `unsure` may miss it. */
void count_trap(struct model *model, struct work work, uint64_t counters, uint64_t unsure);
void load_count(struct model *model, unsigned counter, uint64_t value);
void judge_count(struct model *model, unsigned counter, bool in_ring3);
/* Call this after a write that has changed the controls of these counters. */
void rearm(struct model *model, uint64_t counters);

/* In overflows.c. */
struct overflow *open_overflow(struct model *model, unsigned counter, int64_t certain_at);
/* Call this after a tally's `least` has grown, by `gained` over that many instructions. */
void confirm_overflows(struct model *model, unsigned counter, uint64_t gained,
		       uint64_t instructions);
/* The counter has turned out not to have wrapped. */
void retract_overflow(struct model *model, unsigned counter);
/* The open overflows of these counters owe nothing any more. */
void disturb_overflows(struct model *model, uint64_t counters);
/* Like disturb_overflows(), for a counter that can no longer reach its overflows' `certain_at`. */
void abandon_overflows(struct model *model, unsigned counter);
void age_overflows(struct model *model, uint64_t instructions);
/* Closes the overflows that are at least this old, and objects to what they still owe. */
void close_overflows(struct model *model, uint64_t age);
/* The status bits that may be set by now. */
uint64_t possible_status(const struct model *model);
/* Call this after a change to LVTPC, an INT bit or the freeze. */
void review_overflows(struct model *model);
void allow_pmi(struct model *model);
void write_lvtpc(struct model *model, enum word word);
void take_pmi(struct model *model, enum word delivery);

/* In registers.c. */
void write_register(struct model *model, const struct step *step);
void read_register(struct model *model, uint32_t msr);
