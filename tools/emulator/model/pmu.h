/*
 * The model of one CPU's PMU, as the machine sees it. It touches no hardware: the machine says what
 * the guest did, asks how far it may run, and finds the interrupts in the local APIC.
 */
#pragma once

#include "tools/emulator/model/access.h"
#include "tools/emulator/model/counters.h"
#include "tools/emulator/model/fault.h"
#include "tools/emulator/model/ibs.h"
#include "tools/emulator/model/lapic.h"
#include "tools/emulator/model/notes.h"
#include "tools/emulator/model/power.h"
#include "tools/emulator/model/uncore.h"

/* Hears of each overflow, and of each signal to an LVT entry, before they take effect. */
struct observer {
	void (*overflow)(const struct pmu *pmu, unsigned index, bool raises);
	void (*signal)(const struct pmu *pmu, unsigned lvt, const struct delivery *delivery);
};

#define OBSERVE(pmu, event, ...) \
	do { \
		if ((pmu)->board->observer) \
			(pmu)->board->observer->event(pmu, __VA_ARGS__); \
	} while (0)

/* What all CPUs share. */
struct board {
	const struct observer *observer; /* or NULL */
	struct pmu *first_cpu;
	unsigned last_cpu;
	uint64_t instructions;
	bool lacks_details;	/* QEMU has no plugin. */
	bool simulates_samples; /* The caches and the predictor also run for IBS and the LBR. */
	struct notes notes;
	uint64_t ibsctl;
	struct uncore uncore;
};

struct pmu {
	struct pmu_spec spec;
	struct lapic *lapic;
	struct board *board;
	unsigned cpu;

	uint64_t now; /* the CPU's clock, in TSC ticks */
	uint64_t instructions, busy_ticks, cycles;
	uint64_t cycle_rate, cycle_fraction; /* in 1/CYCLE_SCALE cycles */
	bool user;			     /* The latest work ran outside ring 0. */

	struct power power;
	struct ibs ibs;
	struct counters core;
	struct pebs pebs;
	struct lbr lbr;
	struct fault_set faults;
};

/* Powers the PMU on. The caller has set spec, lapic, board and cpu, and zeroed the rest. */
void pmu_reset(struct pmu *pmu, const struct fault_choice *choice);
void pmu_edit_cpuid(struct pmu *pmu, uint32_t leaf, struct cpuid_values *values);
/* Leaves the result ACCESS_OPEN if the MSR is none of the model's. */
void pmu_access(struct pmu *pmu, struct access *access);
/* Is like pmu_access(), for 32 bits at a physical address. */
void pmu_access_memory(struct pmu *pmu, struct access *access);

/* How much of each kind of work may pass before the model must hear of it; at least 1. */
void pmu_horizon(struct pmu *pmu, bool user, struct work *limit);

/* Whether a counter counts more than time in this ring. */
static inline bool pmu_counts_work(const struct pmu *pmu, bool user)
{
	return pmu->core.running[user] & pmu->core.counting_work;
}

/* Whether the guest could learn from the PMU which instructions ran in this ring. */
static inline bool pmu_shows_work(const struct pmu *pmu, bool user)
{
	return pmu_counts_work(pmu, user) || pmu->lbr.flows[user] ||
	       (pmu->core.hwcr & HWCR_IRPERF_EN);
}

/* What the plugin must count in this ring. */
static inline uint64_t pmu_details(const struct pmu *pmu, bool user)
{
	uint64_t details = pmu->core.details[user];

	if (pmu->ibs.busy && pmu->board->simulates_samples)
		details |= SIMULATED_DETAILS;
	if (pmu->lbr.flows[user] && pmu->board->simulates_samples)
		details |= PREDICTOR_DETAILS;
	return details;
}

static inline bool pmu_tells_rings_apart(const struct pmu *pmu)
{
	/* The simulated caches must know which process runs, and only the kernel changes that. */
	return pmu->core.running[false] != pmu->core.running[true] || pmu->lbr.recording ||
	       (pmu_details(pmu, true) & CACHE_DETAILS);
}

/* Whether each interrupt, exception and return must be reported, which is slower. */
static inline bool pmu_needs_every_event(const struct pmu *pmu)
{
	return pmu->core.counting_work || pmu_tells_rings_apart(pmu) || pmu->ibs.busy ||
	       pmu->pebs.sampling;
}

/* Whether instructions must be counted exactly. Linux reads IRPERF once, to see that it is there.
 */
static inline bool pmu_needs_exact_work(const struct pmu *pmu)
{
	return pmu_needs_every_event(pmu) || pmu->power.irperf_reads > 1;
}

/* AMD's Host-Only and Guest-Only bits go by this mode. */
void pmu_set_svm_mode(struct pmu *pmu, bool enabled, bool in_guest);

void pmu_retire(struct pmu *pmu, bool user, const struct work *work);
/* Call this before pmu_retire(). A fault may change the work. */
void pmu_instruction_trapped(struct pmu *pmu, bool user, enum trapped kind, struct work *work);
void pmu_interrupt_taken(struct pmu *pmu, bool from_user);
void pmu_iret_done(struct pmu *pmu, bool to_user);
void pmu_lvtpc_unmasked(struct pmu *pmu);
bool pmu_ignores_startup(struct pmu *pmu);

/* Whether IBS or PEBS waits for a description of the next instruction. */
static inline bool pmu_wants_tag(const struct pmu *pmu)
{
	return pmu->ibs.units[IBS_FETCH].wants_tag || pmu->ibs.units[IBS_OP].wants_tag ||
	       pmu->pebs.armed;
}

void pmu_tag(struct pmu *pmu, const struct tagged *op);

/* `rip` is the address of the instruction that asked for the sleep. */
void pmu_sleep(struct pmu *pmu, uint64_t rip);
/* The clock value at which a sleeping CPU must be looked at again, or NEVER. */
uint64_t pmu_next_wakeup(const struct pmu *pmu);
void pmu_idle(struct pmu *pmu, uint64_t ticks, bool core_asks_for_cc6);
/* Moves the clock by the time that waking takes. */
void pmu_wake(struct pmu *pmu);

/* Delivers the interrupts that have become due. Only the model itself calls it. */
void pmu_settle(struct pmu *pmu);
