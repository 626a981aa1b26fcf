/*
 * The events that the running thread has open. They form one group, which starts and stops as a
 * whole, and pmu_quiesce() closes it.
 */
#pragma once

#include <linux/perf_event.h>

#include "pmu/counters.h"

/* Makes an event from an event select's code and ring bits. With no ring bit it counts nothing. */
struct perf_event_attr core_event(uint64_t select);

/* Returns the file descriptor, or minus errno. With `whole_cpu` the event counts every task. */
int perf_open(struct perf_event_attr *event, bool whole_cpu, unsigned cpu, int leader);

/*
 * Each returns 0 or an errno. The first member decides whether the group is `pinned`: it then has
 * its counters all the time or not at all, and is never multiplexed. core_event() asks for that.
 */
int group_add(struct perf_event_attr event);
int group_add_for_cpu(struct perf_event_attr event, unsigned cpu);

unsigned group_size(void);
int group_file(unsigned member);
void group_drop_last(void);
void group_close(void);

void group_start(void);
void group_stop(void);

struct group_counts {
	uint64_t members, time_enabled, time_running;
	uint64_t counts[MAX_COUNTERS]; /* Each count runs from when its member was opened. */
};

/*
 * Reads all members at once. Returns false, with zeros, if a pinned group found no free counters.
 */
bool group_read(struct group_counts *counts);

/* Maps one ring buffer for the records of all members. If it cannot, perf_disturbed() says why. */
bool group_map_ring(void);

/* Runs the work with the group sampling. Returns false if no ring buffer could be mapped. */
bool group_sample(workload_function work, uint64_t a, uint64_t b);
