/*
 * Threaded code, so that every instruction of a sequence is known, in ring 0 too. An op is one
 * instruction, a loop, a change of rings or a call. The same glue leads from each to the next.
 */
#pragma once

#define OP_ROUTINE 0
#define OP_RCX	   8
#define OP_EAX	   16
#define OP_EDX	   20
#define OP_FAULTED 24
#define OP_SIZE	   32

#define GLUE_INSTRUCTIONS 10
#define GLUE_BRANCHES	  2
/* A change of rings runs this many instructions in ring 0, beside its IRET or INT. */
#define INSTRUCTIONS_TO_RING3 6
#define INSTRUCTIONS_TO_RING0 2

#ifndef __ASSEMBLER__

#include "arch/x86/percpu.h"

struct op {
	const char *routine;
	uint64_t rcx;
	uint64_t rax_and_rdx; /* EDX:EAX is loaded from here, and stored here afterwards. */
	bool faulted;
	uint8_t step;
	bool is_the_step; /* If false, the op only prepares for its step or cleans up. */
};
_Static_assert(sizeof(struct op) == OP_SIZE && offsetof(struct op, faulted) == OP_FAULTED,
	       "ops.S has these offsets");

extern const char op_wrmsr[], op_rdmsr[], op_rdpmc[], op_cpuid[], op_cr4[];
extern const char op_store[], op_load[]; /* These move EAX to or from the address in RCX. */
extern const char op_nop[], op_branch[], op_forced_nop[], op_forced_branch[];
extern const char op_loop[], op_loop_end[]; /* RCX has the laps that are left. */
/* This calls the function in RCX with EDX:EAX, and keeps the result. */
extern const char op_call[];
extern const char op_to_ring3[], op_to_ring3_done[], op_to_ring0[], op_return[];

/* `current_op` has not begun while RIP is from ops_loading to ops_loaded, or at its routine. */
extern const char ops_start[], ops_loading[], ops_loaded[], ops_end[];
extern PER_CPU(const struct op *, current_op);

/* While ops run, VECTOR_USER_RETURN must lead to ops_back_in_ring0. */
void ops_run(struct op *first);
void ops_back_in_ring0(void);

#endif
