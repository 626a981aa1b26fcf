# A 32-bit kernel that counts instructions in ring 3 on AMD, and changes ring with no IRET. It gets
# to ring 3 by SYSEXIT and back by SYSENTER, and then reads the count. With FAR_RETURN it
# gets there by LRET, and with SAME_RING it first makes a far return within ring 0.

.macro write_msr msr, low
	mov $\msr, %ecx
	mov $\low, %eax
	xor %edx, %edx
	wrmsr
.endm

	.text
	.long 0x1badb002, 0, -0x1badb002
	.globl _start
_start:
	mov $stack_top, %esp
	lgdt gdt_pointer
	write_msr 0x174, 8
	write_msr 0x175, stack_top
	write_msr 0x176, back
	write_msr 0xc0010000, 0x4100c0
.ifdef SAME_RING
	push $8
	push $1f
	lret
1:
.endif
.ifdef FAR_RETURN
	push $0x23
	push $stack_top
	push $0x1b
	push $user
	lret
.else
	mov $user, %edx
	sysexit
.endif

user:
	mov $LAPS, %ecx
1:	loop 1b
	sysenter

back:
	mov $0xc0010004, %ecx
	rdmsr
	xor %eax, %eax
	out %al, $0xf4

	.balign 8
gdt:
	.quad 0, 0xcf9b000000ffff, 0xcf93000000ffff, 0xcffb000000ffff, 0xcff3000000ffff
gdt_pointer:
	.word . - gdt - 1
	.long gdt
	.skip 64
stack_top:
