/* A sequence of steps, and its text. docs/sequences.md says what each step does. */
#pragma once

#include "lib/types.h"

#define MAX_STEPS     64
#define STEP_CPUS     2
#define MAX_RUN	      1000000000
#define MAX_HANDLER   100000
#define MIN_HALT_US   100
#define MAX_HALT_US   1000000
#define STEP_TEXT_MAX 40

enum step_kind {
	STEP_WRMSR,
	STEP_RDMSR,
	STEP_RDPMC,
	STEP_LVTPC,
	STEP_CPUID,
	STEP_FORCED,
	STEP_PCE,
	STEP_HANDLER,
	STEP_RUN,
	STEP_HALT,
	STEP_CPU,
	STEP_INIT,
	STEP_PAUSE,
	STEP_MIGRATE,
	STEP_LBR,
	STEP_PEBS,
	STEP_KINDS,
};

enum word {
	WORD_NONE,
	WORD_NMI,
	WORD_FIXED,
	WORD_MASKED,
	WORD_READ,
	WORD_ON,
	WORD_OFF,
	WORD_NOP,
	WORD_BRANCH,
	WORDS,
};

struct step {
	enum step_kind kind;
	enum word word;
	bool in_ring3;
	bool is_negative; /* The value is a number of events before the wrap. */
	/* By the step's kind, this is an MSR, an index, a length, a time or a CPU. */
	uint32_t number;
	uint64_t value;
};

struct sequence {
	unsigned count;
	struct step steps[MAX_STEPS];
};

/* Text has commas between the steps and colons within them: "wrmsr:0xc1:-5,run:100:ring3". */
size_t step_format(const struct step *step, char *text, size_t size);
bool sequence_parse(const char *text, struct sequence *sequence);

/* A run is a loop of LOOP_INSTRUCTIONS instructions, of which the last is its branch. */
uint64_t laps_of(const struct step *step);
