/* See workloads.h. The counts in each WORKLOAD line are those of the loop above it. */
#include "pmu/workloads.h"

.macro FUNCTION name
	.text
	.balign	CACHE_LINE_SIZE
	.globl	\name
\name:
.endm

.macro LABEL name
	.globl	\name
\name:
.endm

/* A struct workload. */
.macro WORKLOAD name, instructions, branches, conditionals
	.section .rodata
9:	.asciz	"\name"
	.data
	.balign	8
	LABEL	workload_\name
	.quad	9b, work_\name
	.long	\instructions, \branches, \conditionals
.endm

FUNCTION work_exactly
	mov	%rdi, %rax
	xor	%edx, %edx
	mov	$LOOP_INSTRUCTIONS, %ecx
	div	%rcx
	mov	%rax, %rdi
	mov	%rdx, %rsi
	jmp	work_loop

FUNCTION work_loop
1:	.rept	LOOP_INSTRUCTIONS - 2
	nop
	.endr
	dec	%rdi
	jnz	1b
	lea	2f(%rip), %rax
	sub	%rsi, %rax
	jmp	*%rax
	.rept	LOOP_INSTRUCTIONS - 1
	nop
	.endr
2:	ret
WORKLOAD loop, LOOP_INSTRUCTIONS, 1, 1

/* Every kind of near branch: call, return, jump, not taken, taken. */
FUNCTION work_calls
1:	call	3f
	jmp	2f
	ud2
2:	test	%rdi, %rdi
	jz	1b
	mov	%rdi, -16(%rsp)
	dec	%rdi
	jnz	1b
	ret
3:	mov	-8(%rsp), %rax
	ret
WORKLOAD calls, 9, 5, 2

FUNCTION work_cpuid
	push	%rbx
1:	xor	%eax, %eax
	cpuid
	test	%rdi, %rdi
	jz	1b
	xor	%eax, %eax
	cpuid
	dec	%rdi
	jnz	1b
	pop	%rbx
	ret
WORKLOAD cpuid, 8, 2, 2

FUNCTION work_forced_branches
1:	test	%rdi, %rdi
	FORCE_EMULATION
	jz	1b
	dec	%rdi
	FORCE_EMULATION
	jnz	1b
	ret
WORKLOAD forced_branches, 4, 2, 2

FUNCTION work_forced_others
1:	FORCE_EMULATION
	test	%rdi, %rdi
	jz	1b
	FORCE_EMULATION
	dec	%rdi
	jnz	1b
	ret
WORKLOAD forced_others, 4, 2, 2

FUNCTION work_locked
	push	%rax
1:	lock addq $1, (%rsp)
	dec	%rdi
	jnz	1b
	pop	%rax
	ret
WORKLOAD locked, 3, 1, 1

FUNCTION work_iret
	mov	%ss, %ecx
	mov	%cs, %edx
	mov	%rsp, %rsi
	lea	2f(%rip), %rax
1:	push	%rcx
	push	%rsi
	pushfq
	push	%rdx
	push	%rax
	iretq
2:	dec	%rdi
	jnz	1b
	ret
WORKLOAD iret, 8, 2, 1

/*
 * Each labelled instruction is one op. None is a NOP or a branch right after its comparison, which
 * cores fuse with their neighbours. The length is prime, so that no period keeps step with it.
 * The call keeps the loop out of Zen 4's loop buffer, from which nothing would be fetched.
 */
FUNCTION work_mixed
LABEL mixed_start
LABEL mixed_load
	mov	MIXED_LOAD_OFFSET(%rsi), %rax
LABEL mixed_arithmetic
	not	%rcx
LABEL mixed_store
	mov	%rdi, MIXED_STORE_OFFSET(%rsi)
	test	%rdi, %rdi
	not	%rdx
LABEL mixed_not_taken
	jz	1f
	not	%r8
LABEL mixed_taken
	jnz	mixed_taken_target
	ud2
LABEL mixed_taken_target
	dec	%rdi
	call	1f
	not	%r9
	jnz	mixed_start
1:	ret
LABEL mixed_end

/* Emits a taken branch and its struct known_branch. `place` is its position in the lap. */
.macro BRANCH place, kind, target, instruction:vararg
8:	\instruction
	.pushsection .data, 1 + \place
	.quad	8b, \target, \kind
	.popsection
.endm

	.pushsection .data, 1
	.balign	8
LABEL branches_of_a_lap
	.popsection

/* See lbr.h. No branch follows its comparison: AMD records a fused pair by its first address. */
FUNCTION work_branches
LABEL branches_start
	BRANCH	0, 1, .Lcalled, call .Lcalled
.Lback:	lea	.Lcalled_indirectly(%rip), %rax
	BRANCH	2, 2, .Lcalled_indirectly, call *%rax
.Lback_again:
	not	%rcx
	BRANCH	4, 5, .Ljumped, jmp .Ljumped
	ud2
.Ljumped:
	lea	.Ljumped_indirectly(%rip), %rax
	BRANCH	5, 4, .Ljumped_indirectly, jmp *%rax
	ud2
.Ljumped_indirectly:
	dec	%rdi
	not	%rdx
	js	.Ljumped
	not	%r8
	BRANCH	6, 0, branches_start, jnz branches_start
	ret
.Lcalled:
	BRANCH	1, 3, .Lback, ret
.Lcalled_indirectly:
	BRANCH	3, 3, .Lback_again, ret
LABEL branches_end

FUNCTION work_memory
1:	clflush	(%rsi)
	mfence
	mov	(%rsi), %rax
	add	$CACHE_LINE_SIZE, %rsi
	dec	%rdi
	jnz	1b
	ret

FUNCTION work_missing
1:	clflush	(%rsi)
	mfence
	mov	(%rsi), %rax
	dec	%rdi
	jnz	1b
	ret

FUNCTION work_transactions
1:	xbegin	2f
	incq	(%rsi)
	xend
2:	dec	%rdi
	jnz	1b
	ret

/* The stack is far from the flushed line, so that reading it prefetches nothing of use. */
FUNCTION work_two_loads
1:	clflush	(%rsi)
	mfence
LABEL flushed_load
	mov	(%rsi), %rax
LABEL cached_load
	mov	(%rsp), %ecx
LABEL after_two_loads
	dec	%rdi
	not	%rdx
	jnz	1b
LABEL two_loads_end
	ret

/* Knuth's 64-bit linear congruential generator, whose top bit decides. */
FUNCTION work_unpredictable
	mov	$6364136223846793005, %rcx
1:	imul	%rcx, %rsi
	inc	%rsi
	js	2f
	not	%rax
2:	dec	%rdi
	jnz	1b
	ret

/* Each CPUID asks for whatever leaf the one before it left in EAX. */
FUNCTION work_cpuid_row
	push	%rbx
	xor	%eax, %eax
	.rept	BEFORE_CPUID_ROW - 2
	nop
	.endr
	.rept	CPUID_ROW
	cpuid
	.endr
	pop	%rbx
	ret

	.section .note.GNU-stack, "", @progbits
