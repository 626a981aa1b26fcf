#pragma once

#include "harness/outcome.h"

/*
 * Runs the checks and prints the whole log. The options must have been parsed. `question`, if not
 * NULL, is a check such as `measure`, which replaces all the checks that `only` does not name.
 */
const struct outcome *run_checks(const struct declaration *question);
