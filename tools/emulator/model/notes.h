/* The events that the guest used and whose counts are not exact, each listed once. */
#pragma once

#include "tools/emulator/bits.h"

enum note {
	NOTE_UNMODELLED,   /* The event counts nothing here. */
	NOTE_APPROXIMATED, /* The event's count is made up. */
	NOTE_SIMULATED,
	NOTE_CLOCK,   /* Cycles of some kind were used, which are the model's clock. */
	NOTE_SAMPLES, /* Samples told of hits, misses or mispredictions. */
	NOTES,
};

#define MAX_NOTED_EVENTS 64

struct noted_event {
	uint64_t code;	   /* This is an event select without its control bits. */
	uint64_t response; /* Intel's offcore events have this second register. */
	uint64_t details; /* An offcore event counts these details, from which the host names it. */
};

struct notes {
	struct noted_events {
		struct noted_event at[MAX_NOTED_EVENTS];
		unsigned count, reported;
	} of[NOTES];
	bool have_grown;
};

static inline void note_event(struct notes *notes, enum note note, struct noted_event event)
{
	struct noted_events *events = &notes->of[note];

	for (unsigned i = 0; i < events->count; i++)
		if (events->at[i].code == event.code && events->at[i].response == event.response)
			return;
	if (events->count < MAX_NOTED_EVENTS) {
		events->at[events->count++] = event;
		notes->have_grown = true;
	}
}

static inline void note_code(struct notes *notes, enum note note, uint64_t code)
{
	note_event(notes, note, (struct noted_event){.code = code});
}
