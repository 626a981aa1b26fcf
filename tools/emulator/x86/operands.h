/* How an instruction uses memory. Exact for the usual integer forms and for vector moves. */
#pragma once

#include "tools/emulator/x86/decode.h"

enum memory_use {
	USE_LOAD = 1 << 0,
	USE_STORE = 1 << 1,
	USE_STACK = 1 << 2, /* The access is at RSP, and not at a memory operand. */
};

unsigned memory_use(const struct instruction *instruction);
/* Returns the bytes that a MOV or plain arithmetic accesses, and 0 for other instructions. */
unsigned memory_width(const struct instruction *instruction);
/* A flush is CLFLUSH or CLFLUSHOPT. A fence is LFENCE, MFENCE or SFENCE. */
bool is_flush(const struct instruction *instruction);
bool is_fence(const struct instruction *instruction);
