/*
 * The three ways in. Each reaches long mode on the kernel's own stack, applies the relocations and
 * calls its C function. The image may be anywhere, so no address here is absolute.
 */
#include "arch/x86/cpu.h"
#include "arch/x86/image.h"
#include "arch/x86/msr.h"
#include "arch/x86/paging.h"
#include "arch/x86/segments.h"

#define MULTIBOOT2_MAGIC   0xe85250d6
#define TAG_END            0
#define TAG_CONSOLE        4
#define TAG_FRAMEBUFFER    5
#define TAG_RELOCATABLE    10
#define TAG_OPTIONAL       1
#define CONSOLE_EGA_TEXT   2
#define PREFER_LOW_ADDRESS 1

#define BOOT_STACK_SIZE   (128 * 1024) /* what UEFI asks of its callers */
#define TABLE_SIZE        4096
#define EARLY_DIRECTORIES 4            /* 4 GiB */
#define RELA_SIZE         24
#define RELA_ADDEND       16

.macro TAG type, flags, values:vararg
	.balign 8
1:	.word \type, \flags
	.long 2f - 1b, \values
2:
.endm

	.section .multiboot2, "a"
	.balign 8
header:
	.long MULTIBOOT2_MAGIC, 0, header_end - header
	.long 0x100000000 - (MULTIBOOT2_MAGIC + header_end - header)
	TAG TAG_CONSOLE, TAG_OPTIONAL, CONSOLE_EGA_TEXT
	TAG TAG_FRAMEBUFFER, TAG_OPTIONAL, 0, 0, 32
	TAG TAG_RELOCATABLE, TAG_OPTIONAL, LINK_ADDRESS, 0xffffffff, TABLE_SIZE, PREFER_LOW_ADDRESS
	.balign 8
	.long TAG_END, 8
header_end:

	.text
	.code32
	.globl multiboot2_entry, pvh_entry
/* EBX points at the loader's information. ESI says which C function gets it. */
pvh_entry:
	mov $call_pvh - here, %esi
	jmp 1f
multiboot2_entry:
	mov $call_multiboot2 - here, %esi
1:	cli
	cld
	/* There is no stack yet, so the CALL that finds this code borrows the information's first word. */
	mov (%ebx), %edx
	lea 4(%ebx), %esp
	call here
here:	pop %ebp
	mov %edx, (%ebx)
	lea boot_stack + BOOT_STACK_SIZE - here(%ebp), %esp

	/* The PML4, one PDPT and the directories, in a row. They last until cpu_init(). */
	lea early_tables - here(%ebp), %edi
	mov %edi, %cr3
	lea TABLE_SIZE + (PTE_PRESENT | PTE_WRITABLE)(%edi), %eax
	mov %eax, (%edi)
	.irp directory, 0, 1, 2, 3
	add $TABLE_SIZE, %eax
	mov %eax, TABLE_SIZE + 8 * \directory(%edi)
	.endr
	add $2 * TABLE_SIZE, %edi
	mov $PTE_PRESENT | PTE_WRITABLE | PTE_LARGE, %eax
1:	mov %eax, (%edi)
	add $8, %edi
	add $LARGE_PAGE_SIZE, %eax
	jnc 1b

	lea early_gdt - here(%ebp), %eax
	push %eax
	pushw $early_gdt_end - early_gdt - 1
	lgdt (%esp)
	add $6, %esp
	mov $CR4_PAE, %eax
	mov %eax, %cr4
	mov $MSR_EFER, %ecx
	rdmsr
	or $EFER_LME, %eax
	wrmsr
	mov $CR0_KERNEL, %eax
	mov %eax, %cr0
	add %ebp, %esi
	push $SELECTOR_KERNEL_CODE
	push %esi
	lret

	.code64
.macro ENTER_C function
	lea boot_stack + BOOT_STACK_SIZE(%rip), %rsp
	call relocate
	call \function
.endm

call_multiboot2:
	mov %ebx, %edi
	ENTER_C multiboot2_main
call_pvh:
	mov %ebx, %edi
	ENTER_C pvh_main

	.globl uefi_entry
uefi_entry:
	mov %rcx, %rdi
	mov %rdx, %rsi
	ENTER_C uefi_main

/* A static PIE has only R_X86_64_RELATIVE relocations. This routine preserves RDI and RSI. */
relocate:
	lea image_start - LINK_ADDRESS(%rip), %r8
	lea relocations_start(%rip), %rcx
	lea relocations_end(%rip), %r9
1:	cmp %r9, %rcx
	jae 3f
	mov (%rcx), %rdx
	test %rdx, %rdx			/* the linker may leave an entry unused */
	jz 2f
	mov RELA_ADDEND(%rcx), %rax
	add %r8, %rax
	mov %rax, (%r8, %rdx)
2:	add $RELA_SIZE, %rcx
	jmp 1b
3:	ret

	.balign 8
early_gdt:
	.quad 0, DESCRIPTOR_KERNEL_CODE
early_gdt_end:

	.bss
	.balign TABLE_SIZE
early_tables:
	.skip (2 + EARLY_DIRECTORIES) * TABLE_SIZE
boot_stack:
	.skip BOOT_STACK_SIZE
