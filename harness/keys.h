/* The `# keys` record, which tells whoever compares logs how to read a check's other records. */
#pragma once

#include "harness/declaration.h"
#include "harness/records.h"

/* Prints nothing for a check that has no figures. `by_cpu` has NULL for a CPU that took no part. */
void describe_keys(const struct declaration *declaration, struct records *const *by_cpu,
		   unsigned cpus, void (*print)(const char *line));
