/* What the running Linux says of itself, and whether it lets us call perf_event_open at all. */
#pragma once

#include "lib/types.h"

/* This is the value of a file that the kernel does not have, or that a container hides. */
#define NOT_TOLD INT64_MIN

enum system_call {
	CALL_ALLOWED,
	CALL_FILTERED, /* A seccomp filter blocks the call. */
	CALL_MISSING,
};

/* Each number is the sysctl or limit of that name, as it was at the start. */
struct linux_system {
	int64_t paranoid, max_sample_rate, cpu_time_max_percent, mlock_kb, nmi_watchdog;
	int64_t memlock_kb; /* This is -1 if there is no limit. */
	int64_t freeze_on_smi;
	const char *nmi_hazard; /* This says why an unknown NMI may panic Linux, or is NULL. */
	bool has_seccomp_filter;
	bool is_xen_pv; /* Linux is a paravirtual domain of Xen, which a dom0 usually is. */
	enum system_call call;
};

/*
 * Ends the run with no verdict if `error`, an errno, means that this process has run out of files
 * or memory: that says nothing of the machine. The program provides these three.
 */
void give_up_if_short(int error);
/* Ends the run likewise, for an errno from starting a thread or a process. */
void give_up_if_short_of_tasks(int error);
/* Ends the run likewise if no ordinary memory of that size, with a guard page, can be mapped. */
void give_up_unless_room_for(size_t size);

/* Call this once, before any thread starts. */
void linux_survey(void);
const struct linux_system *linux_system(void);

/*
 * Reads a file's first line, without the newline. Returns false if the file is unreadable or empty.
 */
bool read_line(char *line, size_t size, const char *path, ...) PRINTF_LIKE(3, 4);
int64_t perf_sysctl(const char *name);

#define PMU_DEVICES "/sys/bus/event_source/devices"

/* The `type` to open a PMU's events with; NOT_TOLD if Linux has no such PMU. */
int64_t device_type(const char *device);
/* Returns the `type` of the core PMU that serves `cpu`. A hybrid has one for each core type. */
int64_t core_device_type(unsigned cpu);

/* A clock that never goes back. */
uint64_t clock_ms(void);
