/*
 * Intel's PEBS. An overflow arms the counter, and its next event is the one that is recorded. The
 * counter then starts again from a value in memory, so a period is one event longer than asked.
 */
#pragma once

#include "tools/emulator/model/ibs.h"

#define STATUS_DS_BUFFER BIT(62)
#define PEBS_ADAPTIVE	 4 /* the first format whose records have groups */
#define SELECT_ADAPTIVE	 BIT(34)
#define FIXED_ADAPTIVE	 BIT(32) /* This is fixed counter 0's bit. */

/* The `index` of REG_PEBS. */
enum pebs_register {
	PEBS_DS_AREA,
	PEBS_ENABLE,
	PEBS_DATA_CFG,
};

#define XMM_WORDS 32

/* What the machine lends the model for one record. Addresses are linear. */
struct pebs_context {
	uint64_t rflags, rip, tsc;
	const uint64_t *gprs; /* in the order of their encodings */
	void *cpu;
	bool (*read)(void *cpu, uint64_t address, uint64_t *word);
	bool (*write)(void *cpu, uint64_t address, uint64_t word);
	void (*read_xmm)(uint64_t *words);
};

/* One record, before it is written. */
struct pebs_assist {
	uint64_t rip, eventing_ip;
	const uint64_t *gprs;
	uint64_t groups;   /* as in MSR_PEBS_DATA_CFG */
	uint64_t counters; /* The record names these counters. */
	bool dropped, interrupts, heeds_limit, reloads;
	uint64_t delay;	 /* ticks until the PMI arrives */
	uint64_t shadow; /* events that the next period does not count */
};

struct pebs {
	uint64_t sampling; /* An overflow of these counters arms PEBS. */
	uint64_t armed, due;
	bool knows_op; /* The work that retires next is `op` alone. */
	struct tagged op;
	uint64_t ds_area, enable, data_cfg;
};

bool pebs_decode(const struct pmu *pmu, struct access *access);
void pebs_access(struct pmu *pmu, struct access *access);
/* Writes the record that is due. */
void pebs_record(struct pmu *pmu, const struct pebs_context *context);
