/*
 * The log goes to standard output or, if that is a terminal, to a new file. harness/platform.h
 * declares the functions that write it.
 */
#pragma once

/* The host tool has the same exit statuses. */
enum status {
	STATUS_PASSED,
	STATUS_FAILED,
	STATUS_NO_VERDICT,
};

/* Prints the name of the log's file, if the program created one. */
void print_log_name(void);
