/* Last branch records, as data, and what they must be for work_branches(). */
#pragma once

#include "pmu/identity.h"

#define MAX_BRANCHES 32

/* workloads.S has these numbers too. A set of kinds is a mask of BIT()s. */
enum branch_kind {
	BRANCH_CONDITIONAL,
	BRANCH_CALL,
	BRANCH_INDIRECT_CALL,
	BRANCH_RETURN,
	BRANCH_INDIRECT_JUMP,
	BRANCH_JUMP,
	BRANCH_KINDS,
};

#define ALL_BRANCHES MASK(BRANCH_KINDS)

struct branch {
	uint64_t from, to;
};

struct branch_stack {
	unsigned count;
	unsigned discarded; /* entries that the hardware marked as never retired */
	struct branch newest_first[MAX_BRANCHES];
};

struct known_branch {
	struct branch branch;
	uint64_t kind;
};

/*
 * A lap of work_branches() takes this many branches, in the order of branches_of_a_lap. The number
 * is prime, so it divides no depth.
 */
#define BRANCHES_PER_LAP	  7
#define BRANCHES_LAP_INSTRUCTIONS 14
extern const struct known_branch branches_of_a_lap[BRANCHES_PER_LAP];
extern const char branches_start[], branches_end[];
uint64_t work_branches(uint64_t laps, uint64_t unused);

/* What the driver found out about this CPU's LBR. */
struct lbr_abilities {
	unsigned depth;	    /* This is 0 if the driver cannot tell. */
	uint64_t separable; /* The kinds that can be recorded alone; none without a filter. */
	bool freezes;
};

/* A branch with an end outside the work, such as an interrupt, counts in none of these fields. */
struct branch_audit {
	unsigned stacks;
	unsigned most_known;  /* The most branches of the work in one stack. */
	unsigned most_filled; /* The same, but with the discarded entries added. */
	unsigned wrong; /* Branches that the work does not take, or that were to be filtered out. */
	unsigned out_of_order;
};

/* Adds a stack that was to hold only branches of `kinds`. */
void audit_branches(struct branch_audit *audit, const struct branch_stack *stack, uint64_t kinds);

const char *branch_kind_name(enum branch_kind kind);

/* Returns the value for `separable` in struct lbr_abilities. */
uint64_t separable_branches(const struct identity *cpu, unsigned depth);
