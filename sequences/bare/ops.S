/* See ops.h. R12 points to the current op. */
#include "arch/x86/descriptors.h"
#include "arch/x86/fault.h"
#include "arch/x86/interrupts.h"
#include "arch/x86/segments.h"
#include "pmu/workloads.h"
#include "sequences/bare/ops.h"

.macro LABEL name
	.globl	\name
\name:
.endm

.macro OP name, instruction:vararg
LABEL op_\name
	\instruction
	jmp	store_result
.endm

.macro FAULTING_OP name
	OP	\name, \name
	EXPECT_FAULT op_\name, note_fault
.endm

	.text
LABEL ops_start
LABEL ops_run
	push	%rbx
	push	%r12
	push	%rax			/* This aligns the stack for calls. */
	lea	-OP_SIZE(%rdi), %r12
	jmp	next_op

note_fault:
	movb	$1, OP_FAULTED(%r12)
	jmp	store_result

/*
 * This and the jump that leads here are the glue. The LFENCE is for RDPMC, which does not wait for
 * earlier instructions.
 */
store_result:
	mov	%eax, OP_EAX(%r12)
	mov	%edx, OP_EDX(%r12)
next_op:
	add	$OP_SIZE, %r12
	mov	%r12, %gs:current_op(%rip)
LABEL ops_loading
	mov	OP_RCX(%r12), %rcx
	mov	OP_EAX(%r12), %eax
	mov	OP_EDX(%r12), %edx
	lfence
	jmp	*OP_ROUTINE(%r12)
LABEL ops_loaded

	FAULTING_OP wrmsr
	FAULTING_OP rdmsr
	FAULTING_OP rdpmc
	OP	cpuid, cpuid
	OP	cr4, mov %rax, %cr4
	OP	store, mov %eax, (%rcx)
	OP	load, mov (%rcx), %eax
	OP	nop, nop

LABEL op_forced_nop
	FORCE_EMULATION
	nop
	jmp	store_result
	EXPECT_FAULT op_forced_nop, note_fault

.macro BRANCH
	jmp	1f
	ud2
1:	jmp	store_result
.endm

LABEL op_branch
	BRANCH
LABEL op_forced_branch
	FORCE_EMULATION
	BRANCH

/* The branch does not follow its comparison, which some cores would fuse with it. */
	.balign	CACHE_LINE_SIZE
LABEL op_loop
	.rept	LOOP_INSTRUCTIONS - 3
	nop
	.endr
	dec	%rcx
	nop
	jnz	op_loop
LABEL op_loop_end
	jmp	store_result

LABEL op_call
	mov	OP_EAX(%r12), %rdi
	call	*%rcx
	xor	%edx, %edx
	jmp	store_result

/* Ring 3 needs no stack. RCX has the address of op_to_ring3_done. */
LABEL op_to_ring3
	mov	%rsp, %gs:task_state + TSS_RSP0(%rip)
	push	$SELECTOR_USER_DATA
	push	$0
	pushfq
	push	$SELECTOR_USER_CODE
	push	%rcx
	iretq
LABEL op_to_ring3_done
	jmp	store_result

LABEL op_to_ring0
	int	$VECTOR_USER_RETURN
LABEL ops_back_in_ring0
	mov	%gs:task_state + TSS_RSP0(%rip), %rsp
	sti
	jmp	store_result

LABEL op_return
	pop	%rax
	pop	%r12
	pop	%rbx
	ret
LABEL ops_end

	.section .bss.percpu, "aw", @nobits
	.balign	8
LABEL current_op
	.skip	8

	.section .note.GNU-stack, "", @progbits
