/* What the running Linux says of itself, and whether it lets us call perf_event_open at all. */
#pragma once

#include "lib/types.h"

/* For a file that this kernel does not have, or that a container hides. */
#define NOT_TOLD INT64_MIN

enum system_call {
	CALL_ALLOWED,
	CALL_FILTERED, /* by seccomp */
	CALL_MISSING,
};

/* Each number is the sysctl or limit of that name, as it was at the start. */
struct linux_system {
	int64_t paranoid, max_sample_rate, cpu_time_max_percent, mlock_kb, nmi_watchdog;
	int64_t memlock_kb; /* -1 if there is no limit */
	int64_t freeze_on_smi;
	const char *nmi_hazard; /* It says why an unknown NMI may panic Linux, or is NULL. */
	bool has_seccomp_filter;
	bool is_xen_pv; /* Linux is a paravirtual domain of Xen, which a dom0 usually is. */
	enum system_call call;
};

/*
 * Ends the run with no verdict if `error`, an errno, means that this process has run out of files
 * or memory: that says nothing of the machine. The program provides these three.
 */
void give_up_if_short(int error);
/* The same, for an errno from starting a thread or a process. */
void give_up_if_short_of_tasks(int error);
/* The same, if no ordinary memory of that size, with a guard page, can be mapped. */
void give_up_unless_room_for(size_t size);

/* Once, before any thread starts. */
void linux_survey(void);
const struct linux_system *linux_system(void);

/* The first line of a file, without its end. False if it cannot be read. */
bool read_line(char *line, size_t size, const char *path, ...) PRINTF_LIKE(3, 4);
int64_t perf_sysctl(const char *name);

#define PMU_DEVICES "/sys/bus/event_source/devices"

/* The `type` to open a PMU's events with; NOT_TOLD if Linux has no such PMU. */
int64_t device_type(const char *device);
/* The same for the core PMU that serves a CPU, which on a hybrid depends on its core type. */
int64_t core_device_type(unsigned cpu);

/* A clock that never goes back. */
uint64_t clock_ms(void);
