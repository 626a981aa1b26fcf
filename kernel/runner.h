#pragma once

#include "kernel/boot_info.h"

/* Prints the whole log. */
void run_checks(const struct boot_info *boot);
