/* Tries a group of core counters one by one, and each event, to find the part of a PMU that works.
 */
#pragma once

#include "pmu/pmu.h"

/* Each mask is a set of counters, except for the two that are named as events. */
struct survey {
	uint64_t holding;    /* A value that is written to these counters reads back. */
	uint64_t garbling;   /* These read as neither that value nor 0. */
	uint64_t counting;   /* These count some event in ring 3. */
	uint64_t need_ring0; /* These count ring 3 only if told to count ring 0 as well. */
	uint64_t silent;     /* These hold a value and have an event to count, but stay at 0. */
	uint64_t faulting;   /* Running these faults, for some event. */
	uint64_t mute;	     /* These count but do not interrupt, although a later counter does. */
	uint64_t early;	     /* These interrupt again and again before they have wrapped. */

	uint64_t silent_events;	 /* These events stay at 0 on every counter. */
	uint64_t refused_events; /* Selecting these events faults. */
	struct msr_fault fault;	 /* The first access that faulted. */

	/* The counter that got furthest, and its figures. */
	unsigned counter;
	enum event event;
	uint64_t counted;
	unsigned interrupts;
};

/* Surveys the usable counters in `group`. This changes nothing in this_pmu(). */
struct survey survey_counters(uint64_t group);
