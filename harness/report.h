/* The log's lines, as docs/log-format.md describes them. They also fill run_outcome(). */
#pragma once

#include "harness/check.h"
#include "harness/merge.h"
#include "pmu/units.h"

/* These build one line and print it. Only the leader may call them. */
void report_append(const char *pattern, ...) PRINTF_LIKE(1, 2);
void report_quoted(const char *key, const char *text);
void report_end_line(void);

void report_header(unsigned planned);
void report_begin(const struct declaration *declaration);
/* Tells the host tool, or a person, that the running check now waits to be disturbed. */
void report_window(void);
void report_record(const struct merged *record);
/* `worst` is the check of the CPU with the worst verdict. */
void report_result(const struct check *worst);
void report_end(void);

/* Each CPU calls these, which add to its records. */
void describe_cpu(struct records *records);
void describe_unit(struct records *records, enum unit_kind kind);
