/* The machine's counting units. Each one's state is found by trying it. */
#pragma once

#include "lib/types.h"

enum unit_kind {
	UNIT_CORE,
	UNIT_FIXED,
	UNIT_IBS_OP,
	UNIT_IBS_FETCH,
	/* CPUs share the rest, and the boot CPU alone drives them. */
	UNIT_DF,
	UNIT_L3,
	UNIT_UMC,
	UNIT_IOMMU,
	UNIT_MSR,
	UNIT_POWER,
	UNIT_KINDS,
};

enum unit_state {
	UNIT_ABSENT,
	UNIT_UNSUPPORTED,
	UNIT_FAULTING,
	UNIT_STUCK,
	UNIT_NO_INTERRUPT,
	UNIT_WORKING,
};

struct unit {
	enum unit_state state;
	char reason[128];  /* for any state but working */
	char layout[96];   /* key=value pairs: what the unit has */
	char evidence[96]; /* key=value pairs: what the trial saw, noisy ones marked with ~ */
};

const char *unit_name(enum unit_kind kind);
const char *unit_state_name(enum unit_state state);

static inline bool unit_is_shared(enum unit_kind kind)
{
	return kind >= UNIT_DF;
}

/* Tries one unit from this CPU, after those before it, and fills this_pmu()->units. */
void unit_probe(enum unit_kind kind);

/* For the probes. */
void unit_conclude(struct unit *unit, enum unit_state state, const char *reason, ...)
	PRINTF_LIKE(3, 4);
/* Concludes `faulting` if an access has faulted since pmu_forget_fault(). */
bool unit_faulted(struct unit *unit);

void probe_core(struct unit *unit);
void probe_fixed(struct unit *unit);
void probe_ibs_op(struct unit *unit);
void probe_ibs_fetch(struct unit *unit);
void probe_df(struct unit *unit);
void probe_l3(struct unit *unit);
void probe_umc(struct unit *unit);
void probe_iommu(struct unit *unit);
void probe_msr(struct unit *unit);
void probe_power(struct unit *unit);
