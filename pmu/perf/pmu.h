/* What the perf driver knows of the running thread's CPU, beyond this_pmu(). */
#pragma once

#include "pmu/driver.h"

struct perf_cpu {
	unsigned cpu;
	uint32_t core_type; /* This is perf_event_attr's type for the CPU's core PMU. */
	/* This is false only if Linux is known to have no core PMU driver. */
	bool has_driver;
	int refusal;	       /* Opening an event for ring 3 gave this errno, or 0. */
	bool sees_whole_cpu;   /* Events may count every task, as IBS and the uncore must. */
	bool excludes_guests;  /* Our core events have exclude_guest set. */
	bool records_switches; /* A ring buffer can show when the thread was switched out. */
	uint64_t held;	       /* Linux drives these counters, but others have pinned them. */
	uint64_t reachable[EVENT_KINDS]; /* Linux may put each event on these counters. */
};

/* A unit that needs `sees_whole_cpu` is denied with this reason. */
#define NEEDS_PRIVILEGE "it needs root, CAP_PERFMON or kernel.perf_event_paranoid=0"

/* The thread must be pinned to its CPU before pmu_discover(). */
struct perf_cpu *this_perf(void);

/* Notes that the current measurement says nothing of the machine. The first reason is kept. */
void perf_disturbed(const char *reason, ...) PRINTF_LIKE(1, 2);
const char *perf_disturbance(void);

/* Calls perf_disturbed() unless `error`, an errno from doing `what`, is 0. */
bool perf_allowed(int error, const char *what);

/*
 * If the core counters are denied, marks `unit`, which needs them, as denied too and returns true.
 */
bool perf_denies(struct unit *unit);
/* A unit that seems `stuck` is `denied` if its probe was disturbed. */
void perf_excuse_if_disturbed(struct unit *unit);

/* Returns the finding for `refusal`, which has no name unless permission was the cause. */
struct finding_id perf_denial(void);

/*
 * counters_open() opens the selected `counters` as a group, in which `sampler` records what
 * `sampling` asks for. counter_member() returns a counter's place in the group.
 */
struct perf_event_attr;
bool counters_open(uint64_t counters, unsigned sampler, const struct perf_event_attr *sampling);
unsigned counter_member(unsigned counter);
