/* The design of a CPU's cores, which errata and event tables go by. */
#pragma once

#include "pmu/identity.h"

/* Cores have separate entries only if some code tells them apart. A set is a mask of BIT()s. */
enum microarchitecture {
	UARCH_OTHER,

	UARCH_CORE2,
	UARCH_NEHALEM, /* Westmere too */
	UARCH_SANDY_BRIDGE,
	UARCH_IVY_BRIDGE,
	UARCH_HASWELL,
	UARCH_BROADWELL,
	UARCH_SKYLAKE,	    /* up to Comet Lake */
	UARCH_ICE_LAKE,	    /* up to Meteor Lake and Granite Rapids, with their E-cores */
	UARCH_ALDER_LAKE,   /* Alder Lake and Raptor Lake, which UARCH_ICE_LAKE leaves out */
	UARCH_LION_COVE,    /* with the E-cores beside it */
	UARCH_PANTHER_LAKE, /* and Wildcat Lake */
	UARCH_BONNELL,	    /* and Saltwell */
	UARCH_ATOM,	    /* from Silvermont on, with Xeon Phi */
	UARCH_ATOM_SERVER,
	UARCH_CLEARWATER_FOREST,

	UARCH_NANO,
	UARCH_ZXC,
	UARCH_WUDAOKOU,
	UARCH_LUJIAZUI,

	UARCH_K8, /* and family 11h */
	UARCH_K10,
	UARCH_BULLDOZER,
	UARCH_LATER_15H,
	UARCH_ZEN1, /* with Zen+ and Hygon */
	UARCH_ZEN2,
	UARCH_ZEN3,
	UARCH_ZEN4,
	UARCH_LATER_ZEN,
};

#define UARCH(name)	   BIT(UARCH_##name)
#define UARCH_SERVER_ATOMS (UARCH(ATOM_SERVER) | UARCH(CLEARWATER_FOREST))
#define UARCH_LATER_ATOMS  (UARCH(ATOM) | UARCH_SERVER_ATOMS) /* all but Bonnell */
#define UARCH_FAMILY_15H   (UARCH(BULLDOZER) | UARCH(LATER_15H))
#define UARCH_FROM_ZEN3	   (UARCH(ZEN3) | UARCH(ZEN4) | UARCH(LATER_ZEN))
#define UARCH_ANY_ZEN	   (UARCH(ZEN1) | UARCH(ZEN2) | UARCH_FROM_ZEN3)

/*
 * Freeze-on-PMI is not required of these: Goldmont loses PMIs with it under old microcode, and
 * Linux never used it on the oldest cores.
 */
#define UARCH_FREEZE_UNPROVEN (UARCH(CORE2) | UARCH(BONNELL) | UARCH_LATER_ATOMS)

enum microarchitecture microarchitecture_of(const struct identity *cpu);

static inline bool is_one_of(const struct identity *cpu, uint64_t microarchitectures)
{
	return BIT(microarchitecture_of(cpu)) & microarchitectures;
}
