/*
 * Addresses far from the identity map, and the same on every boot. Only what is asked for is mapped
 * there, so code that runs off one part faults instead of overwriting the kernel.
 */
#pragma once

#include "lib/types.h"

#define WINDOW_ADDRESS 0x7f8000000000
#define WINDOW_SIZE    GIB

/*
 * Maps zeroed pages of 4 KiB, once, for either ring and all CPUs. False if memory runs out. For the
 * boot CPU only.
 */
bool window_map(size_t offset, size_t bytes);
