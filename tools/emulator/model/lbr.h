/* Last branch records: Intel's model-specific and architectural ones, and AMD's version 2. */
#pragma once

#include "tools/emulator/model/counters.h"
#include "tools/emulator/x86/decode.h"

#define MAX_LBR_DEPTH 32

#define DEBUGCTL_LBR		    BIT(0)
#define DEBUGCTL_FREEZE_LBRS_ON_PMI BIT(11)
#define STATUS_LBR_FROZEN	    BIT(58)

/* IA32_PERF_CAPABILITIES 5:0. */
enum lbr_format {
	LBR_FLAGS = 3,
	LBR_FLAGS_AND_TSX = 4,
	LBR_INFO = 5,
	LBR_CYCLES_IN_TO = 6,
	LBR_INFO_NO_TSX = 7,
	LBR_ARCHITECTURAL = 0x3f,
};

/* The `index` of REG_LBR_CONTROL. */
enum lbr_control {
	LBR_SELECT,
	LBR_TOS,
	LBR_CTL,
	LBR_DEPTH,
	LBR_EXTENSIONS, /* AMD's DebugExtnCfg */
};

struct branch {
	uint64_t from, to;
	uint64_t clock;
	enum flow flow;
	bool from_user, to_user, mispredicted;
	/*
	 * Faults set these. The last two are AMD's marks of an entry that software must leave out.
	 */
	bool dropped, on_wrong_path, is_bogus;
};

struct lbr_entry {
	uint64_t from, to, info;
};

struct lbr {
	bool recording, stacks_calls;
	/* These sets of `enum flow` are recorded, for a target in ring 0 and in another ring. */
	uint64_t flows[2];
	uint64_t select, control, extensions;
	uint64_t depth, top, latest_clock;
	struct lbr_entry at[MAX_LBR_DEPTH];
};

bool lbr_decode(const struct pmu *pmu, struct access *access);
void lbr_access(struct pmu *pmu, struct access *access);
/* Call after a change of DEBUGCTL or of the status. */
void lbr_reprogram(struct pmu *pmu);
void lbr_freeze_for_pmi(struct pmu *pmu);

/* Records a taken branch, unless the filters leave it out. */
void lbr_record(struct pmu *pmu, struct branch branch);
/* Makes an entry, whatever the filters say. */
void lbr_push(struct pmu *pmu, const struct branch *branch);
/* Moves the top past branches whose entries later ones are about to overwrite. */
void lbr_skip(struct lbr *lbr, uint64_t branches);
void lbr_pop(struct lbr *lbr, uint64_t returns);

/* The newest entry has age 0. */
static inline struct lbr_entry *lbr_entry(struct lbr *lbr, uint64_t age)
{
	return &lbr->at[(lbr->top + lbr->depth - age) % lbr->depth];
}
