/*
 * A user's machine code as a workload. Each pass starts with every general register zero and a
 * fresh stack, and ends by falling off the code or by RET. Memory carries over between passes.
 */
#pragma once

/* Offsets in the window. The host tool links for these (docs/measure.md). Gaps are unmapped. */
#define SNIPPET_VARIABLES  0x8000
#define SNIPPET_CODE	   0x10000
#define SNIPPET_DATA	   0x20000
#define SNIPPET_STACK_TOP  0x100000
#define SNIPPET_SCRATCH	   0x200000
#define SNIPPET_CODE_SIZE  0x4000
#define SNIPPET_DATA_SIZE  0x10000
#define SNIPPET_STACK_SIZE 0x10000

#define SNIPPET_MAX_PADDING 16

#ifndef __ASSEMBLER__

#include "arch/x86/window.h"
#include "lib/bytes.h"
#include "pmu/workloads.h"

#define SNIPPET_ADDRESS (WINDOW_ADDRESS + SNIPPET_CODE)

/* Call this once, on the boot CPU. Returns false if memory runs out. */
bool snippet_map(struct bytes data, size_t scratch_bytes);

/*
 * Puts `code` in the loop, and returns the loop, which takes a number of passes from 0 up and runs
 * in either ring. `padding` adds that many jumps to each pass. One CPU at a time may use it.
 */
workload_function snippet_install(struct bytes code, unsigned padding);

/* Returns false if the snippet left the latest loop before its last pass. */
bool snippet_completed(void);

#endif
