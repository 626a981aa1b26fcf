#pragma once

#include "lib/types.h"

/* The CRC-32 of zlib and Ethernet. Start with 0, and pass the result back in to continue. */
uint32_t crc32(uint32_t crc, const void *data, size_t bytes);
