/* Calls that change stacks or rings: see switch.h and user.h. */
#include "arch/x86/cpu.h"
#include "arch/x86/descriptors.h"
#include "arch/x86/interrupts.h"
#include "arch/x86/user.h"

/* This pushes seven words, so that the stack is aligned for a call. */
.macro SAVE_CALLER
	.irp register, rbx, rbp, r12, r13, r14, r15
	push %\register
	.endr
	pushfq
.endm

.macro RETURN_TO_CALLER
	popfq
	.irp register, r15, r14, r13, r12, rbp, rbx
	pop %\register
	.endr
	ret
.endm

	.text
	.globl resumable_call, resumable_call_abandon, resumable_call_abandon_at
resumable_call:
	cli
	SAVE_CALLER
	mov %rsp, (%rdx)
	mov %rdi, %rax
	mov %rsi, %rdi
	sti
	call *%rax
	cli
	mov $1, %eax
	RETURN_TO_CALLER
resumable_call_abandon_at:
	mov %rdi, %rsp
resumable_call_abandon:
	xor %eax, %eax
	RETURN_TO_CALLER

	.globl call_on_stack
call_on_stack:
	push %rbp
	mov %rsp, %rbp
	mov %rdx, %rsp
	mov %rdi, %rax
	mov %rsi, %rdi
	call *%rax
	leave
	ret

	.globl user_call, user_return
user_call:
	SAVE_CALLER
	mov (%rsp), %r8
	/* Interrupts from ring 3 continue this stack, and user_return finds it again. */
	mov %rsp, %gs:task_state + TSS_RSP0(%rip)
	lea user_stack + USER_STACK_SIZE - 8(%rip), %rax
	add %gs:percpu_own_offset(%rip), %rax
	lea leave_ring_3(%rip), %rcx
	mov %rcx, (%rax)
	push $SELECTOR_USER_DATA
	push %rax
	push %r8
	push $SELECTOR_USER_CODE
	push %rdi
	mov %rsi, %rdi
	mov %rdx, %rsi
	iretq
leave_ring_3:
	int $VECTOR_USER_RETURN
user_return:
	mov %gs:task_state + TSS_RSP0(%rip), %rsp
	RETURN_TO_CALLER

	.section .bss.percpu, "aw", @nobits
	.balign 64
user_stack:
	.skip USER_STACK_SIZE
