/* I/O ports. */
#pragma once

#include "lib/types.h"

#define PORT_ACCESS(suffix, type) \
	static inline type in##suffix(uint16_t port) \
	{ \
		type value; \
		__asm__ volatile("in" #suffix " %1, %0" : "=a"(value) : "Nd"(port) : "memory"); \
		return value; \
	} \
	static inline void out##suffix(uint16_t port, type value) \
	{ \
		__asm__ volatile("out" #suffix " %0, %1" : : "a"(value), "Nd"(port) : "memory"); \
	}

/* inb(port), outb(port, value), and the same with w and l. */
PORT_ACCESS(b, uint8_t)
PORT_ACCESS(w, uint16_t)
PORT_ACCESS(l, uint32_t)
