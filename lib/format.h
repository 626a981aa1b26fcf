/*
 * printf into a buffer: %d %u %x %c %s %%, the flags - 0 #, a width and a precision for strings
 * (either may be *), and the lengths l, ll and z.
 *
 * Text that does not fit is cut, and always terminated if `size` is not 0. The result is the length
 * stored, not the length wanted, so `used += format(buffer + used, size - used, ...)` is safe.
 */
#pragma once

#include <stdarg.h>

#include "lib/types.h"

size_t format(char *buffer, size_t size, const char *pattern, ...) PRINTF_LIKE(3, 4);
size_t vformat(char *buffer, size_t size, const char *pattern, va_list arguments) PRINTF_LIKE(3, 0);

/* Formats a function's variable arguments into an array. */
#define FORMAT_ARGUMENTS(buffer, pattern) \
	do { \
		va_list arguments; \
		va_start(arguments, pattern); \
		vformat(buffer, sizeof(buffer), pattern, arguments); \
		va_end(arguments); \
	} while (0)
