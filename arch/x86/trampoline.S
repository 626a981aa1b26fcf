/*
 * A started CPU's way from real mode to ap_main(). The first part is copied to a page below 1 MiB.
 * The next page holds a copy of the PML4, because CR3 has only 32 bits until long mode is on.
 */
#include "arch/x86/cpu.h"
#include "arch/x86/msr.h"
#include "arch/x86/segments.h"

#define OFFSET(label) ((label) - trampoline_start)

	.section .rodata
	.globl trampoline_start, trampoline_target, trampoline_end
	.balign 16
	.code16
trampoline_start:
	cli
	cld
	xor %ebx, %ebx
	mov %cs, %bx
	mov %bx, %ds
	shl $4, %ebx			/* where the copy is */
	lea OFFSET(gdt)(%ebx), %eax
	mov %eax, OFFSET(gdt_pointer) + 2
	lea OFFSET(long_mode)(%ebx), %eax
	mov %eax, OFFSET(far_pointer)
	lgdtl OFFSET(gdt_pointer)
	mov $CR4_PAE, %eax
	mov %eax, %cr4
	lea 4096(%ebx), %eax
	mov %eax, %cr3
	mov $MSR_EFER, %ecx
	rdmsr
	or $EFER_LME, %eax
	wrmsr
	mov $CR0_KERNEL, %eax		/* also clears CD and NW, which INIT leaves set */
	mov %eax, %cr0
	ljmpl *OFFSET(far_pointer)

	.code64
long_mode:
	mov $SELECTOR_KERNEL_DATA, %eax
	mov %eax, %ds
	mov %eax, %es
	mov %eax, %ss
	jmp *trampoline_target(%rip)

	.balign 8
gdt:
	.quad 0, DESCRIPTOR_KERNEL_CODE, DESCRIPTOR_KERNEL_DATA
gdt_pointer:
	.word gdt_pointer - gdt - 1
	.long 0
far_pointer:
	.long 0
	.word SELECTOR_KERNEL_CODE
	.balign 8
trampoline_target:
	.quad 0
trampoline_end:

	.text
	.globl ap_entry
ap_entry:
	lea kernel_pml4(%rip), %rax
	mov %rax, %cr3
	/* The stack is on offer to one CPU only: one that comes too late finds none. */
	xor %esp, %esp
	xchg %rsp, ap_offered_stack(%rip)
	test %rsp, %rsp
	jz 1f
	call ap_main
1:	hlt
	jmp 1b
