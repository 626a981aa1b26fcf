/*
 * A range of QEMU's memory in a file, less its pages of zeros. Each run of pages has its offset and
 * size before it, and a run of no size ends the range.
 */
#pragma once

#include "lib/types.h"

/* Both return the size, or -1. The range is whole pages. */
int64_t save_memory(int file, const uint8_t *memory, uint64_t size);
/* This returns 0 at the file's end, and then leaves the memory as it is. */
int64_t restore_memory(int file, uint8_t *memory, uint64_t size);
