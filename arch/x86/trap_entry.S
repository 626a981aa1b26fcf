/* The way from every gate to trap_dispatch(), and back. */
#include "arch/x86/interrupts.h"
#include "arch/x86/trap.h"

/* #DF, #TS, #NP, #SS, #GP, #PF, #AC, #CP, #VC and #SX push an error code. */
#define PUSHES_ERROR_CODE 0x60227d00

/* These are offsets in struct trap_frame. */
#define FRAME_RIP    (17 * 8)
#define FRAME_RFLAGS (19 * 8)
#define FRAME_RSP    (20 * 8)

.macro POP_REGISTERS
	.irp register, r15, r14, r13, r12, r11, r10, r9, r8, rdi, rsi, rbp, rbx, rdx, rcx, rax
	pop %\register
	.endr
	add $16, %rsp			/* the vector and the error code */
.endm

	.text
	.balign TRAP_STUB_SIZE
	.globl trap_stubs
trap_stubs:
	vector = 0
	.rept VECTORS
	.if vector >= EXCEPTION_VECTORS || !((PUSHES_ERROR_CODE >> (vector % 32)) & 1)
	push $0
	.endif
	push $vector
	jmp trap_common
	.balign TRAP_STUB_SIZE
	vector = vector + 1
	.endr

trap_common:
	.irp register, rax, rcx, rdx, rbx, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15
	push %\register
	.endr
	cld
	mov %rsp, %rdi
	call trap_dispatch
	test %al, %al
	jnz resume_without_iret
	POP_REGISTERS
	iretq

/*
 * Any IRET unblocks NMIs, and a second NMI would overwrite the stack of the first. So RFLAGS and
 * RIP go just below the interrupted stack pointer, over the frame's top, for POPF and RET.
 */
resume_without_iret:
	mov FRAME_RSP(%rsp), %rax
	mov FRAME_RFLAGS(%rsp), %rcx
	mov FRAME_RIP(%rsp), %rdx
	sub $16, %rax
	mov %rcx, (%rax)
	mov %rdx, 8(%rax)
	mov %rax, FRAME_RIP(%rsp)
	POP_REGISTERS
	pop %rsp
	popfq
	ret
