/*
 * What the harness needs of the program around it. kernel/ provides it with no OS, linux/ inside
 * Linux. The CPU that calls run_checks() is the leader: it alone prints.
 */
#pragma once

#include "lib/cpus.h"
#include "lib/types.h"

#define FAILURE_SIZE 64

struct check;

/* The running CPU's number in the log. Numbers may have gaps. */
unsigned platform_cpu(void);
/* These tell how many CPUs took part at the start, and whether `cpu` still does. */
unsigned platform_cpu_count(void);
bool platform_cpu_is_online(unsigned cpu);

/* Returns the storage for that CPU's check, which starts as zeros. */
struct check *platform_check(unsigned cpu);

/*
 * The leader calls this to run `function` on every online CPU, itself included. Once the leader has
 * finished, the others have `timeout_us` more. Returns false if a CPU took longer; that CPU is then
 * offline.
 */
bool platform_run_on_all(void (*function)(void *), void *argument, uint64_t timeout_us);

/*
 * Waits for the other CPUs within platform_run_on_all(). Returns false if one does not come in
 * time, or has already left the function.
 */
bool platform_barrier(uint64_t timeout_us);

/* Runs `function`. False, with the cause in `failure`, if it crashed or ran out of time. */
bool platform_guard(void (*function)(void *), void *argument, uint64_t timeout_us,
		    char failure[FAILURE_SIZE]);

/*
 * These use report.h. The first adds the platform's keys to the `meta` record, and the second
 * prints the platform's own records.
 */
void platform_extend_meta(void);
void platform_describe_machine(void);

#define TAP_HEADER "TAP version 13"

/* Sends one line of any length, given without its ending. */
void output_line(const char *line);

/* The CRC-32 of the lines so far, from TAP_HEADER on, each with an LF. */
uint32_t output_crc(void);

/* Does any output that is slow or would disturb a count. Call it only while no counter runs. */
void output_flush(void);

/*
 * Ends the run, from any CPU, with "Bail out! " and the message. TAP_HEADER goes first if it has
 * not been sent.
 */
NORETURN void bail_out(const char *pattern, ...) PRINTF_LIKE(1, 2);
