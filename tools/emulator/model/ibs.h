/* AMD's instruction-based sampling: a fetch unit and an op unit for each thread. */
#pragma once

#include "tools/emulator/model/counters.h"

enum ibs_kind {
	IBS_FETCH,
	IBS_OP,
	IBS_UNITS,
};

/* The data registers, by their MSR less IBS_FETCH_CTL's. */
enum ibs_register {
	IBS_FETCH_LINEAR = 0x1,
	IBS_FETCH_PHYSICAL = 0x2,
	IBS_OP_RIP = 0x4,
	IBS_OP_DATA = 0x5,
	IBS_OP_DATA2 = 0x6,
	IBS_OP_DATA3 = 0x7,
	IBS_DATA_LINEAR = 0x8,
	IBS_DATA_PHYSICAL = 0x9,
	IBS_BRANCH_TARGET = 0xb,
	IBS_FETCH_EXTENDED = 0xc,
	IBS_OP_DATA4 = 0xd,
	IBS_REGISTERS,
};

#define IBSCTL_OFFSET	       BITS(3, 0)
#define IBSCTL_VALID	       BIT(8)
#define IBS_MAX_COUNT	       BITS(15, 0)
#define IBS_FETCH_EN	       BIT(48)
#define IBS_FETCH_VAL	       BIT(49)
#define IBS_FETCH_RAND_EN      BIT(57)
#define IBS_FETCH_L3_MISS_ONLY BIT(59)
#define IBS_OP_L3_MISS_ONLY    BIT(16)
#define IBS_OP_EN	       BIT(17)
#define IBS_OP_VAL	       BIT(18)
#define IBS_OP_CNT_CTL	       BIT(19)
#define IBS_OP_MAX_HIGH	       BITS(26, 20)

/* Dispatched ops and completed fetches are counted in 1/IBS_SCALE of an instruction's worth. */
#define IBS_SCALE 16

/* What a tagged instruction is about to do. */
struct tagged {
	uint64_t rip, physical_rip, length;
	uint64_t data, physical_data, target;
	uint64_t width; /* The access has this many bytes; 0 means unknown. */
	uint64_t code_page_shift;
	bool loads, stores, locked, has_address, branches, taken, returns;
	bool misses;	  /* The instruction loads from beyond every cache. */
	uint64_t details; /* The simulation added to these details while the instruction ran. */
};

struct ibs_sample {
	enum ibs_kind kind;
	struct tagged op;
	bool entering_cc6;
	/* An aborted op gives no sample, and an aborted fetch gives an incomplete one. */
	bool aborted;
	bool sets_valid, interrupts, pauses;
	bool shares_miss; /* The line was on its way already, so the load took no miss buffer. */
	bool claims_fetch_miss;
	uint64_t source; /* IbsOpData2 gives this source for a load that misses. */
	uint64_t delay;	 /* ticks from the valid bit to the interrupt */
};

struct ibs_unit {
	bool counting;
	bool wants_tag;
	uint64_t control, period;
	uint64_t count;			    /* in 1/IBS_SCALE */
	uint64_t rate;			    /* Each instruction adds this to `count`. */
	uint64_t retires_at, interrupts_at; /* or NEVER */
	struct tagged op;
};

struct ibs {
	bool busy; /* A unit is counting, or has a sample or an interrupt on its way. */
	uint64_t random;
	struct ibs_unit units[IBS_UNITS];
	uint64_t registers[IBS_REGISTERS];
};

static inline uint64_t ibs_enable_bit(enum ibs_kind kind)
{
	return kind == IBS_OP ? IBS_OP_EN : IBS_FETCH_EN;
}

static inline uint64_t ibs_valid_bit(enum ibs_kind kind)
{
	return kind == IBS_OP ? IBS_OP_VAL : IBS_FETCH_VAL;
}

static inline bool is_zen3(const struct pmu_spec *spec)
{
	return spec->family == FAMILY_ZEN3 &&
	       (spec->model < 0x10 || within(spec->model, 0x20, 0x40));
}

void ibs_reset(struct pmu *pmu);
void ibs_count(struct pmu *pmu, uint64_t instructions, uint64_t cycles);
void ibs_tag(struct pmu *pmu, const struct tagged *op);
/* Adds what the simulation has found to the samples that wait for the tagged instruction. */
void ibs_describe(struct pmu *pmu, uint64_t details);
void ibs_horizon(const struct pmu *pmu, struct work *limit);
/* Finishes the samples and sends the interrupts that are due. */
void ibs_settle(struct pmu *pmu);
uint64_t ibs_next_due(const struct pmu *pmu);
/* Cycles until the op unit's count expires, or NEVER if it is not counting cycles. */
uint64_t ibs_cycles_left(const struct pmu *pmu);
void ibs_interrupt_after(struct pmu *pmu, enum ibs_kind kind, uint64_t ticks);
/* The extended LVT entry that IBSCTL names, or 0 if it names none. */
unsigned ibs_lvt(const struct pmu *pmu);

bool ibs_decode(const struct pmu *pmu, struct access *access);
void ibs_access(struct pmu *pmu, struct access *access);
void ibs_record(struct pmu *pmu, const struct ibs_sample *sample);
