/* Which CPU this is, and under which hypervisor. */
#pragma once

#include "pmu/cpuid_bits.h"

enum vendor {
	VENDOR_OTHER,
	VENDOR_INTEL,
	VENDOR_AMD, /* Hygon counts as AMD, since its PMU is Zen's. */
	VENDOR_ZHAOXIN,
};

enum core_type {
	CORE_UNIFORM,
	CORE_PERFORMANCE,
	CORE_EFFICIENCY,
	CORE_LOW_POWER, /* an older E-core beside the others, with a PMU of its own */
};

struct identity {
	enum vendor vendor;
	unsigned family, model, stepping;
	enum core_type core_type;
	bool is_guest;
	const char *hypervisor; /* "none" on bare metal */
	char vendor_name[13];
	char brand[49];
};

struct identity identity_decode(cpuid_reader read);
const char *core_type_name(enum core_type type);
