/* The log's way out: serial ports, a file on the boot volume, the screen. For the boot CPU only. */
#pragma once

#include "lib/types.h"

#define TAP_HEADER "TAP version 13"

/* Sends one line of any length, given without its ending. Serial ports get it at once. */
void output_line(const char *line);

/* The CRC-32 of the lines so far, from TAP_HEADER on, each with an LF. */
uint32_t output_crc(void);

/* Brings the file and the screen up to date. This may run firmware: stop all counters first. */
void output_flush(void);

/* Shows what the kernel is doing outside the checks, at once and on the screen alone. */
void output_status(const char *status);

/* Whether TAP_HEADER has been sent. */
bool output_has_begun(void);

/* Ends the run, from any CPU, with "Bail out! " and the message; TAP_HEADER first if it is due. */
NORETURN void bail_out(const char *pattern, ...) PRINTF_LIKE(1, 2);
