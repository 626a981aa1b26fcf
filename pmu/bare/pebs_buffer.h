/* PEBS by its registers: SDM vol. 3B, "Debug Store" and "Processor Event-Based Sampling". */
#pragma once

#include "arch/x86/memory.h"
#include "pmu/pebs.h"

/* MSR_PEBS_DATA_CFG: the groups that an adaptive record has after its basic one. */
#define PEBS_MEMORY	    BIT(0)
#define PEBS_GPRS	    BIT(1)
#define PEBS_XMM	    BIT(2)
#define PEBS_LBR	    BIT(3)
#define PEBS_LBR_ENTRIES(n) ((uint64_t)((n) - 1) << 24)

#define PEBS_LBR_ENTRY_WORDS 3

#define GLOBAL_STATUS_DS_BUFFER BIT(62)

struct pebs_setup {
	uint64_t period;
	/* These are numbers of records. The buffer holds fewer records if they have many groups. */
	unsigned capacity, threshold;
	/*
	 * Only with pebs_has_groups(): the value of MSR_PEBS_DATA_CFG, and whether the counter asks
	 * for its groups.
	 */
	uint64_t groups;
	bool adaptive;
};

bool pebs_has_groups(void);
/* The usual set-up has the registers in each record, room for all records, and no PMI. */
struct pebs_setup pebs_usual_setup(void);
size_t pebs_record_size(const struct pebs_setup *setup);

/* Zeroes the buffer, and runs work_mixed() in ring 3 for that many periods and a half. */
void pebs_run(const struct pebs_setup *setup, unsigned periods);

/* A shot is a run in which each counter wraps at most once. */
struct pebs_shot {
	unsigned records;
	uint64_t named; /* The counters that the records name as their cause. */
	bool flagged;	/* GLOBAL_STATUS_DS_BUFFER was set. */
};

/* Returns the usable counters that have PEBS. */
uint64_t pebs_counters(void);
/*
 * A shot over work_mixed(). The first counter wraps after `distance` events, and each other one a
 * little later.
 */
struct pebs_shot pebs_shoot(uint64_t counters, uint64_t distance, uint64_t laps);
/* A shot over work_cpuid_row(), with one counter of instructions and a threshold of one record. */
struct pebs_shot pebs_shoot_in_cpuid_row(uint64_t distance);
/*
 * Runs work_mixed() for a period and a half on the usual counter, whose bit in IA32_PEBS_ENABLE is
 * turned on or off only once it runs. Returns the number of records.
 */
unsigned pebs_switch_while_running(bool on);

/* For a caller that writes IA32_PEBS_ENABLE itself: an empty buffer, no PMI, and reloads of 0. */
void pebs_prepare_buffer(void);
void pebs_turn_off(void);

/* The buffer is one page, whatever the capacity. */
const uint64_t *pebs_buffer(void);
/* Returns the bytes by which the buffer's index has advanced. */
size_t pebs_written(void);
void pebs_rewind(void);
