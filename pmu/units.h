/* The machine's counting units. Each one's state is found by trying it. */
#pragma once

#include "pmu/finding.h"
#include "pmu/precise.h"

/*
 * There is one row for each unit, in the order of probing. The columns are the unit's name in code;
 * its name in the log; whether CPUs share it, so that only one of them drives each instance; and
 * whether a hypervisor that lists it provides it.
 */
/* clang-format off */
#define UNITS(ROW) \
	/*  UNIT_      name       shared virtualised */ \
	ROW(CORE,      core,      false, true) \
	ROW(FIXED,     fixed,     false, true) \
	ROW(PEBS,      pebs,      false, true) \
	ROW(LBR,       lbr,       false, true) \
	ROW(IBS_OP,    ibs_op,    false, false) \
	ROW(IBS_FETCH, ibs_fetch, false, false) \
	ROW(DF,        df,        true,  false) \
	ROW(L3,        l3,        true,  false) \
	ROW(UMC,       umc,       true,  false) \
	ROW(IOMMU,     iommu,     true,  false) \
	ROW(MSR,       msr,       true,  false) \
	ROW(POWER,     power,     true,  false)
/* clang-format on */

#define UNIT_ENUMERATOR(kind, ...) UNIT_##kind,

enum unit_kind {
	UNITS(UNIT_ENUMERATOR) UNIT_KINDS
};

enum unit_state {
	UNIT_ABSENT,
	UNIT_DENIED, /* The operating system keeps the unit from us. */
	UNIT_UNSUPPORTED,
	UNIT_FAULTING,
	UNIT_STUCK,
	UNIT_NO_INTERRUPT,
	UNIT_WORKING,
};

struct unit {
	enum unit_kind kind;
	enum unit_state state;
	/* Another CPU shares this unit and probes it, so the fields below are empty. */
	bool left_to_another;
	char reason[128];  /* Why the state is not UNIT_WORKING. */
	char layout[96];   /* key=value pairs: what the unit has */
	char evidence[96]; /* key=value pairs: what the probe saw, noisy ones marked with ~ */
	/* The cause of the unit's state, if the probe can name one. The unit's check reports it. */
	struct finding_id finding;
	char finding_evidence[96];
	/* What is broken in a unit that otherwise works: a set of counters, and one of events. */
	uint64_t dead_counters, silent_events;
	uint64_t faulting_counters, mute_counters; /* These are subsets of `dead_counters`. */
	/* The state is `unsupported` because the probe showed nothing either way. */
	bool undecided;
	/* If set, this says why the state is not the machine's fault, and the check skips. */
	const char *excuse;
};

/* Every member but `probe` may be NULL. */
struct unit_driver {
	/* Runs on one CPU, before any CPU probes the unit. */
	void (*prepare)(void);
	/*
	 * For a shared unit, returns a number that is equal on the CPUs that share an instance. If
	 * this is NULL, all CPUs share one.
	 */
	uint32_t (*instance)(void);
	/* The unit's state starts as working. The units before it have been probed. */
	void (*probe)(struct unit *unit);
	/* Undoes whatever an abandoned check may have left armed. */
	void (*quiesce)(void);
	struct precise_run (*sample)(const struct precise_sampling *sampling);
};

/* A driver writes UNIT_DRIVER(l3, .probe = ...) in any file. Other units are `unsupported`. */
#define UNIT_DRIVER(name, ...) const struct unit_driver name##_unit_driver = {__VA_ARGS__}

const char *unit_name(enum unit_kind kind);
const char *unit_state_name(enum unit_state state);
bool unit_is_shared(enum unit_kind kind);

void unit_prepare(enum unit_kind kind);
uint32_t unit_instance(enum unit_kind kind);
/* Tries one unit from this CPU, and fills this_pmu()->units. */
void unit_probe(enum unit_kind kind);
void units_quiesce(void);
/* The unit must be working, and be one that takes precise samples. */
struct precise_run unit_sample(enum unit_kind kind, const struct precise_sampling *sampling);

/* The probes call the functions below. */
void unit_conclude(struct unit *unit, enum unit_state state, const char *reason, ...)
	PRINTF_LIKE(3, 4);
/* Concludes `absent`. In a guest, the reason also names the setting that turns PEBS or LBR on. */
void unit_conclude_hidden(struct unit *unit, const char *reason);
void unit_leave_undecided(struct unit *unit, const char *reason);
void unit_diagnose(struct unit *unit, struct finding_id finding, const char *evidence, ...)
	PRINTF_LIKE(3, 4);
/* Concludes `faulting` if an access has faulted since pmu_forget_fault(). */
bool unit_faulted(struct unit *unit);
