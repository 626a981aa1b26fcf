/* Implements harness/platform.h with no OS. */
#pragma once

#include "kernel/boot_info.h"

void platform_init(const struct boot_info *boot);
/* Returns NULL before platform_init(). */
const struct boot_info *platform_boot(void);
