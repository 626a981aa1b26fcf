/* The options that VMMs and boot loaders add to any kernel's command line, taking it for Linux. */
#pragma once

#include "lib/types.h"

bool is_linux_parameter(const char *key);

/* Whether `key`, up to its first dot, is `name` with a typo of one or two letters. */
bool is_slip_for(const char *key, const char *name);
