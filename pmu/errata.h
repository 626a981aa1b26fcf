/* Documented errata of particular cores. An erratum may excuse a symptom, but never implies one. */
#pragma once

#include "pmu/identity.h"

enum erratum {
	ERRATUM_NEHALEM_RESET,
	ERRATUM_FIXED0_GAINS_AT_START,
	ERRATUM_UPPER_COUNTERS_NEED_OS,
	ERRATUM_IRET_OVERCOUNT,
	ERRATUM_STATUS_CLEARS_ONLY_ENABLED,
	ERRATUM_PMI_LOST_WITH_TWO_COUNTERS,
	ERRATUM_RETIRED_OVERCOUNT,
	ERRATUM_C1E_STOPS_TIMER,
	ERRATUM_IRPERF,
	ERRATUM_RESERVED_STATUS,
	ERRATUM_IBS_STOP,
	ERRATUM_IBS_BRANCH_TARGET,
	ERRATUM_IBS_VALID_LOST,
	ERRATUM_IBS_FETCH_ZERO,
	ERRATUM_IBS_FETCH_MISS,
	ERRATUM_IBS_DATA_SOURCE,
	ERRATUM_IBS_PAGE_SIZES,
};

/* Returns the vendor's name for the erratum if this model has it, and otherwise NULL. */
const char *erratum_of(const struct identity *cpu, enum erratum erratum);
