/* The log's lines, as docs/log-format.md describes them. */
#pragma once

#include "harness/check.h"
#include "kernel/boot_info.h"
#include "pmu/units.h"

/* For the boot CPU. */
void report_header(const struct boot_info *boot, unsigned planned);
void report_begin(const struct declaration *declaration);
void report_result(const struct declaration *declaration, enum verdict verdict, const char *reason);
void report_end(void);

/* For each CPU: these add to its records. */
void describe_cpu(struct records *records);
void describe_unit(struct records *records, enum unit_kind kind);
