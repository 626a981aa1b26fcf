/* Ring 3. It may use SSE, and AVX and AVX-512 where the CPU has them; the kernel uses none. */
#pragma once

#include "arch/x86/segments.h"

#define USER_STACK_SIZE 16384

#ifndef __ASSEMBLER__

#include "lib/types.h"

/*
 * Runs an ordinary function in ring 3 on this CPU's user stack, with the caller's interrupt flag.
 * IRETQ lands on its first instruction, and its RET on one INT that leaves: ring 3 runs nothing
 * else. No MSR or port is touched. It does not nest.
 */
uint64_t user_call(uint64_t (*function)(uint64_t, uint64_t), uint64_t a, uint64_t b);

#endif
