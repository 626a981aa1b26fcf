/*
 * What the architecture requires of a sequence, from the SDM's "Architectural Performance
 * Monitoring" and the APM's "Performance Monitoring Counters". It shares nothing with the emulator.
 */
#pragma once

#include "sequences/history.h"
#include "sequences/target.h"

enum discord {
	DISCORD_NONE,
	DISCORD_FAULT,
	DISCORD_NO_FAULT,
	DISCORD_LOW_COUNT,
	DISCORD_HIGH_COUNT,
	DISCORD_CONTROL,
	DISCORD_NO_STATUS,
	DISCORD_UNDUE_STATUS,
	DISCORD_NO_PMI,
	DISCORD_UNDUE_PMI,
	DISCORD_DELIVERY,
	DISCORD_LVTPC,
	DISCORD_PEBS,
	DISCORD_LBR,
	DISCORDS,
};

/* Each excuse lets the machine do one thing that the architecture forbids. */
enum excuse {
	EXCUSE_WRITE_MOVES_OVERFLOW,
	EXCUSE_STALE_INT_BIT,
	EXCUSE_SHORT_PERIOD,
	EXCUSE_TRAPS_NOT_COUNTED,
	EXCUSE_PMI_LOST_WITH_TWO,
	EXCUSE_RESERVED_STATUS,
	EXCUSE_INTRUSION, /* An SMI or a host's interrupt adds events. */
	EXCUSES,
};

enum demand {
	DEMAND_NOTHING,
	DEMAND_NO_FAULT,
	DEMAND_FAULT,
	DEMAND_RANGE, /* The value lies from `least` to `most`, perhaps across the wrap. */
	DEMAND_BITS,  /* The value equals `least` in the bits that `most` has set. */
};

/* What one step did, what was required of it, and whether the two agree. */
struct ruling {
	bool faulted, has_read;
	uint64_t value;
	enum demand demand;
	uint64_t least, most;
	unsigned pmis, pmis_due, pmis_allowed;
	uint64_t first_pmi_at;
	enum discord discord;
	unsigned counter; /* The counter that the discord is about, or NO_COUNTER. */
};

struct judgement {
	const struct ruling *first; /* The ruling whose discord came to light first, or NULL. */
	struct ruling of[MAX_STEPS];
};

/* `excuses` is a mask of BIT()s of enum excuse. */
void judge(const struct target targets[STEP_CPUS], const struct sequence *sequence,
	   const struct history histories[STEP_CPUS], uint64_t excuses,
	   struct judgement *judgement);

/* Puts a ruling's discord into words, such as "counter 0 wrapped and no PMI came". */
#define DISCORD_TEXT_MAX 64
const char *discord_text(const struct ruling *ruling, char text[DISCORD_TEXT_MAX]);
