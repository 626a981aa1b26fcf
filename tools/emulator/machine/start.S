/* The emulator is QEMU's firmware: it goes from the reset vector straight to long mode. */

/* PGE and PSE are as in most guests, because QEMU flushes its TLB once more if they differ. */
#define CODE_SELECTOR 8
#define DATA_SELECTOR 16
#define MSR_EFER      0xc0000080
#define EFER_BITS     0x1900	 /* SVME, NXE, LME */
#define CR0_BITS      0x80010011 /* PG, WP, ET, PE */
#define CR4_BITS      0x406b0	 /* OSXSAVE, OSXMMEXCPT, OSFXSR, PGE, PAE, PSE */
#define TABLE_ENTRY   0x23	 /* accessed, writable, present */
#define GIGABYTE_PAGE 0xe3	 /* large and dirty too */

	.section .rom, "ax"
	.code16
rom:
	mov $page_map, %eax
	mov %eax, %cr3
	mov $CR4_BITS, %eax
	mov %eax, %cr4
	mov $MSR_EFER, %ecx
	mov $EFER_BITS, %eax
	xor %edx, %edx
	wrmsr
	lgdtl %cs:gdt_pointer - rom
	mov $CR0_BITS, %eax
	mov %eax, %cr0
	ljmpl $CODE_SELECTOR, $long_mode
gdt_pointer:
	.word gdt_end - gdt - 1
	.long gdt

	.org 0xfff0
	.globl reset_vector
reset_vector:
	jmp rom
	.org 0x10000

	.text
	.code64
long_mode:
	mov $DATA_SELECTOR, %eax
	mov %eax, %ds
	mov %eax, %es
	mov %eax, %ss
	mov $stack_top, %esp
	lidt idt_pointer
	call emulator_main

/* The timer that stops the guest is an NMI, which needs no acknowledgement. */
	.globl ignore_interrupt
ignore_interrupt:
	iretq

	.data
	.balign 4096
page_map:
	.quad gigabytes + TABLE_ENTRY
	.balign 4096
gigabytes:
	.irp number, 0, 1, 2, 3
	.quad \number << 30 | GIGABYTE_PAGE
	.endr
	/* The guest's RAM is mapped again at 4 GiB, so that its address 0 is no null pointer. */
	.quad GIGABYTE_PAGE, 1 << 30 | GIGABYTE_PAGE
	.balign 4096
gdt:
	.quad 0, 0x00af9b000000ffff, 0x00cf93000000ffff
gdt_end:
idt_pointer:
	.word 3 * 16 - 1
	.quad host_idt

	.section .stack, "aw", @nobits
	.balign 4096
	.skip 0x8000
stack_top:

	.section .note.GNU-stack, "", @progbits
