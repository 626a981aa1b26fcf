/* The IBS units' implementation of unit_sample(). */
#pragma once

#include "pmu/precise.h"

struct precise_run ibs_sample_ops(const struct precise_sampling *sampling);
struct precise_run ibs_sample_fetches(const struct precise_sampling *sampling);
