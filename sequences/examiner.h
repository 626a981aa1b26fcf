/* Runs a sequence, has the model judge it, and says whether a known bug explains what is wrong. */
#pragma once

#include "pmu/finding.h"
#include "sequences/model/model.h"

struct known_bug {
	enum excuse excuse;
	struct finding_id finding; /* An erratum may have no finding. */
	const char *name;
	struct sequence steps; /* These steps show the bug. An erratum has no steps. */
};

struct examiner {
	const struct target *targets;
	/* Runs a sequence. Returns false if it could not be carried out. */
	bool (*run)(const struct sequence *sequence, struct history histories[STEP_CPUS]);

	unsigned known_count;
	struct known_bug known[EXCUSES]; /* The known bugs that this machine has. */
	bool has_given_up;
	uint64_t runs;
	struct history histories[STEP_CPUS];
	struct judgement judgement; /* The latest run, judged with no excuse. */
};

struct disagreement {
	/* The first discord that no known bug explains, or else the first of all. */
	enum discord discord;
	struct ruling ruling;
	unsigned step;
	const struct known_bug *known; /* The bug that explains every discord, or NULL. */
	bool may_be_noise; /* An SMI or a host's interrupt would explain the discords too. */
};

/* Finds out which of the known bugs this machine has. Call it once, before the functions below. */
void find_known_bugs(struct examiner *examiner);

struct disagreement examine(struct examiner *examiner, const struct sequence *sequence);

static inline bool are_alike(const struct disagreement *one, const struct disagreement *other)
{
	return one->known == other->known && (one->known || one->discord == other->discord) &&
	       one->discord && other->discord;
}

/* A disagreement that noise could explain counts only if it comes in all of this many runs. */
#define RUNS_AGAINST_NOISE 8

/* Like examine(), but runs the sequence again while noise may be the cause. */
struct disagreement examine_patiently(struct examiner *examiner, const struct sequence *sequence);

/* Whether the latest run would have had no discord with these excuses. */
bool agrees_with(struct examiner *examiner, const struct sequence *sequence, uint64_t excuses);
