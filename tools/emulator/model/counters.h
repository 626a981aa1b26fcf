/* The core counters of either vendor, and their interrupt. */
#pragma once

#include "tools/emulator/details.h"
#include "tools/emulator/model/access.h"
#include "tools/emulator/model/spec.h"

struct pmu;

enum event {
	/* The machine (machine/) reports these. */
	EVENT_TICKS,
	EVENT_INSTRUCTIONS,
	EVENT_BRANCHES,
	EVENT_CONDITIONALS,
	EVENT_TAKEN,
	EVENT_LOCKED,
	/* The model works out the rest. */
	EVENT_CYCLES,
	EVENT_BUS_CYCLES, /* These follow the APIC timer's clock: the bus clock or the crystal. */
	EVENT_SLOTS,
	EVENT_WASTED_SLOTS, /* This and the next are made up: see approximate.c. */
	EVENT_MICROCODED,
	EVENT_SMIS,
	EVENT_INTERRUPTS,
	EVENT_NOTHING,
	EVENT_UNMODELLED,
	/* Any greater value is a set of details, and counts their sum. */
	EVENT_NEAR_TAKEN =
		DETAIL(JUMPS) | DETAIL(CALLS) | DETAIL(RETURNS) | DETAIL(TAKEN_CONDITIONALS),
	EVENT_LOADS = DETAIL(PURE_LOADS) | DETAIL(LOAD_STORES),
	EVENT_STORES = DETAIL(PURE_STORES) | DETAIL(LOAD_STORES),
	EVENT_MEMORY_OPS = EVENT_LOADS | EVENT_STORES,
	EVENT_BRANCH_MISSES = DETAIL(CONDITIONAL_MISSES) | DETAIL(INDIRECT_MISSES),
	EVENT_L1_DATA_MISSES = DETAIL(L1_LOAD_MISSES) | DETAIL(L1_STORE_MISSES),
	EVENT_LAST_DATA_MISSES = DETAIL(LAST_LOAD_MISSES) | DETAIL(LAST_STORE_MISSES),
	EVENT_CACHE_REFERENCES = EVENT_L1_DATA_MISSES | DETAIL(L1_FETCH_MISSES),
	EVENT_CACHE_MISSES = EVENT_LAST_DATA_MISSES | DETAIL(LAST_FETCH_MISSES),
};

#define WORK_KINDS (EVENT_LOCKED + 1)

_Static_assert(WORK_KINDS == FIRST_DETAIL && EVENT_UNMODELLED < BIT(FIRST_DETAIL),
	       "events and details share numbers");

struct work {
	uint64_t of[DETAILS_END];
};

/* Cycles run 5/4 as fast as the TSC, so that no guest can take one for the other. */
#define CYCLE_SCALE	   64
#define NOMINAL_CYCLE_RATE 80
#define SLOTS_PER_CYCLE	   4

#define FIXED_BITS    4 /* Each fixed counter has this many bits in IA32_FIXED_CTR_CTRL. */
#define FIRST_FIXED   32
#define MAX_COUNTERS  48
#define SLOTS_COUNTER (FIRST_FIXED + 3)

#define SELECT_EVENT	  BITS(7, 0)
#define SELECT_UMASK	  BITS(15, 8)
#define SELECT_USR	  BIT(16)
#define SELECT_OS	  BIT(17)
#define SELECT_EDGE	  BIT(18)
#define SELECT_INT	  BIT(20)
#define SELECT_ANY_THREAD BIT(21)
#define SELECT_EN	  BIT(22)
#define SELECT_INV	  BIT(23)
#define SELECT_CMASK	  BITS(31, 24)
#define SELECT_THRESHOLDS (SELECT_EDGE | SELECT_INV | SELECT_CMASK)

#define DEBUGCTL_FREEZE_ON_PMI BIT(12)
#define DEBUGCTL_FREEZE_IN_SMM BIT(14)
#define GLOBAL_METRICS	       BIT(48)
#define STATUS_COUNTERS_FROZEN BIT(59)
#define LS_CFG_NO_SPEC_LOCK    BIT(54)
#define HWCR_TSC_AT_P0	       BIT(24)
#define HWCR_IRPERF_EN	       BIT(30)

struct counter {
	uint64_t value, mask;
	uint64_t select; /* A fixed counter's control bits are kept in this form too. */
	enum event event;
	bool made_up;	      /* Nothing in the program gives the event's count. */
	bool was_enabled;     /* The counter has been enabled since it got this event. */
	uint64_t before_next; /* instructions or ticks until the next made-up event or bus cycle */
	uint64_t short_runs;  /* This many runs were cut short on the way to the next overflow. */
};

#define MAX_PMIS_IN_FLIGHT 8

struct pmi {
	uint64_t due;
	uint64_t status; /* These status bits are set only when the PMI arrives. */
};

struct counters {
	uint64_t running[2]; /* These counters count in ring 0, and in the other rings. */
	uint64_t interrupting;
	uint64_t counting_work; /* These running counters count something other than time. */
	uint64_t details[2];	/* The plugin must count these, in ring 0 and in the others. */
	bool svm_enabled, in_guest;
	bool misses_calls_to_next; /* A call to the next instruction is then no branch. */
	unsigned in_flight;
	uint64_t next_pmi;
	uint64_t present, global_control, status, fixed_control, metrics;
	uint64_t debugctl, smi_count, tsx_force_abort, hwcr, ls_cfg;
	uint64_t offcore_responses[2];
	struct pmi pmis[MAX_PMIS_IN_FLIGHT];
	struct counter at[MAX_COUNTERS];
};

static inline uint64_t running_in_any_ring(const struct counters *core)
{
	return core->running[false] | core->running[true];
}

/* Returns the details that the plugin must count for this counter, if any. */
static inline uint64_t details_of(const struct counter *counter)
{
	return counter->made_up ? 0 : counter->event & ALL_DETAILS;
}

void counters_reset(struct pmu *pmu);
/* Call after changing any control. */
void counters_reprogram(struct pmu *pmu);
void counters_select(struct pmu *pmu, unsigned index, uint64_t select);
void counters_count(struct pmu *pmu, bool user, const struct work *work, uint64_t cycles);
void counters_add_event(struct pmu *pmu, bool user, enum event event, uint64_t amount);
void counters_horizon(const struct pmu *pmu, bool user, struct work *limit);
void counters_interest(const struct pmu *pmu, bool user, struct interest *interest);
/* The plugin could not count these details, so each event that needs one is noted as unmodelled. */
void counters_doubt(struct pmu *pmu, bool user, uint64_t details);
/* The ring changed at an unknown instruction, which spoils every count of one ring alone. */
void counters_doubt_ring(struct pmu *pmu);
void counter_note_read(struct pmu *pmu, unsigned index);
void counter_add(struct pmu *pmu, unsigned index, uint64_t amount);
/* Raises a PMI, and freezes what DEBUGCTL asks for. */
void counters_interrupt(struct pmu *pmu, uint64_t delay, uint64_t status);
void counter_overflow(struct pmu *pmu, unsigned index);
uint64_t counter_until_wrap(const struct counter *counter);
uint64_t ticks_for_cycles(const struct pmu *pmu, uint64_t cycles);

/* Sends a PMI on its way; it reaches LVTPC after `delay` ticks, whatever the guest does. */
void pmi_raise(struct pmu *pmu, uint64_t delay, uint64_t status);
void pmi_deliver_due(struct pmu *pmu);

bool is_made_up(const struct pmu *pmu, enum event event);
/*
 * The first returns a made-up event's count in the next `instructions`. The second returns the
 * instructions until `events` more have come.
 */
uint64_t made_up_events(struct counter *counter, uint64_t instructions);
uint64_t instructions_until(const struct counter *counter, uint64_t events);
/* These are like the two above, for bus cycles and ticks. */
uint64_t bus_cycles(const struct pmu *pmu, struct counter *counter, uint64_t ticks);
uint64_t ticks_until_bus_cycle(const struct pmu *pmu, const struct counter *counter,
			       uint64_t cycles);
bool is_approximated(const struct pmu *pmu, unsigned index);
/*
 * Whether the counter's thresholds make it count every cycle, as in Linux's precise form of cycles.
 */
bool counts_every_cycle(const struct counter *counter);
/* Returns what a counter with CMASK, INV or EDGE makes of `amount` events in `cycles` cycles. */
uint64_t apply_thresholds(const struct counter *counter, uint64_t amount, uint64_t cycles);
bool thresholds_let_it_count(const struct counter *counter);
void metrics_count(struct pmu *pmu, bool user);

enum event event_of_select(const struct pmu *pmu, unsigned index, uint64_t select);
/* Whether the model counts instructions for an event that is about micro-ops or slots. */
bool stands_in_for_ops(const struct pmu *pmu, unsigned index, uint64_t select);
enum event intel_detailed_event(const struct pmu *pmu, unsigned code);
/* Returns the MSR_OFFCORE_RSP value that the event uses, or 0 if it is no offcore event. */
uint64_t offcore_response(const struct pmu *pmu, uint64_t select);
bool has_renumbered_branches(const struct pmu_spec *spec);
enum event amd_detailed_event(const struct pmu_spec *spec, unsigned number, unsigned umask);

/* A *_decode() says whether the register exists, and *_access() serves only a decoded access. */
bool intel_decode(const struct pmu *pmu, struct access *access);
void intel_access(struct pmu *pmu, struct access *access);
void intel_set_fixed_control(struct pmu *pmu, uint64_t control);
bool amd_decode(const struct pmu *pmu, struct access *access);
void amd_access(struct pmu *pmu, struct access *access);
