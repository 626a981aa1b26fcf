/*
 * uint64_t switch_to_guest(uint64_t *gprs, struct vmcb *vmcb, uint64_t clock, uint32_t timer_count)
 *
 * Runs the guest with its TSC at `clock`, after arming the timer if `timer_count` is not 0. Returns
 * the host's TSC difference. No branch lies between the arming and VMRUN, so world.c can calibrate
 * both as constants.
 */

#define HOST_TIMER_INITIAL 0xfee00380
#define VMCB_TSC_OFFSET	   0x50

.macro each_gpr move
	.set at, 8
	.irp register, rcx, rdx, rbx, skip, rbp, rsi, skip, r8, r9, r10, r11, r12, r13, r14, r15
	.ifnc \register, skip
	\move \register
	.endif
	.set at, at + 8
	.endr
.endm
.macro load register
	mov at(%rdi), %\register
.endm
.macro store register
	mov %\register, at(%rdi)
.endm
#define GPR_RDI 56

	.section .text.hot, "ax"
	.globl switch_to_guest
switch_to_guest:
	.irp register, rbx, rbp, r12, r13, r14, r15
	push %\register
	.endr
	mov %rdx, %r8
	test %ecx, %ecx
	jz 1f
	mov $HOST_TIMER_INITIAL, %eax
	mov %ecx, (%rax)
1:	clgi
	rdtsc
	shl $32, %rdx
	or %rdx, %rax
	push %rax
	push %rdi
	sub %rax, %r8
	mov %r8, VMCB_TSC_OFFSET(%rsi)
	mov %rsi, %rax
	each_gpr load
	mov GPR_RDI(%rdi), %rdi
	vmrun %rax
	mov %rdi, %rax
	pop %rdi
	mov %rax, GPR_RDI(%rdi)
	each_gpr store
	rdtsc
	shl $32, %rdx
	or %rdx, %rax
	pop %rdx
	sub %rdx, %rax
	.irp register, r15, r14, r13, r12, rbp, rbx
	pop %\register
	.endr
	stgi
	ret

	.section .note.GNU-stack, "", @progbits
