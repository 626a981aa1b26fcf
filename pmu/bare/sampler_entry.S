/*
 * The ledger's PMI handler, from the vector to IRETQ. Its order is Linux's for Haswell and later,
 * which is safe on the rest: freeze, reload, clear the status, thaw, and unmask last. It unmasks on
 * AMD too, where some hypervisors need it.
 */
#include "arch/x86/apic.h"
#include "pmu/ledger.h"
#include "pmu/bare/sampler_state.h"

#define STATE(field)	  %gs:sampler_state + SAMPLER_##field(%rip)
#define STATE_HIGH(field) %gs:sampler_state + SAMPLER_##field + 4(%rip)
#define INTERRUPTED_RIP	  24(%rsp)

#define WRITE_MSR(msr, field) \
	mov STATE(msr), %ecx; mov STATE(field), %eax; mov STATE_HIGH(field), %edx; wrmsr

/* Writes EAX to a register of the APIC. */
.macro APIC_WRITE x2apic, register
.if \x2apic
	mov	$X2APIC_MSR(\register), %ecx
	xor	%edx, %edx
	wrmsr
.else
	mov	STATE(APIC), %rcx
	mov	%eax, \register(%rcx)
.endif
.endm

.macro HANDLER global, x2apic, fixed
	.text
	.balign	64
handler\@:
	push	%rax
	push	%rcx
	push	%rdx
.if \global
	WRITE_MSR(CONTROL_MSR, FROZEN)
.endif
	/* Only some PMUs have a status bit, but on all the top bit falls at the wrap. */
	mov	STATE(COUNTER_MSR), %ecx
	rdmsr
	shl	$32, %rdx
	or	%rdx, %rax
	test	%rax, STATE(TOP_BIT)
	jnz	empty\@

	mov	STATE(NEXT), %rcx
	cmp	STATE(LAST), %rcx
	jae	give_up\@
	mov	INTERRUPTED_RIP, %rdx
	mov	%rax, (%rcx)
	mov	%rdx, 8(%rcx)
	addq	$SAMPLE_SIZE, STATE(NEXT)

	/* Whole periods in the overshoot are merged; the rest is carried into the next one. */
	xor	%edx, %edx
	divq	STATE(PERIOD)
	add	%rax, STATE(MERGED)
	sub	STATE(PERIOD), %rdx
	cmp	$-MIN_RELOAD_DISTANCE, %rdx
	jg	too_close\@
reload\@:
	and	STATE(COUNTER_MASK), %rdx
	mov	%rdx, STATE(RELOADED)
	mov	%edx, %eax
	shr	$32, %rdx
	mov	STATE(COUNTER_MSR), %ecx
	wrmsr
acknowledge\@:
.if \global
	WRITE_MSR(RESET_MSR, STATUS_BIT)
	WRITE_MSR(CONTROL_MSR, THAWED)
.endif
	mov	STATE(LVT), %eax
leave\@:
	APIC_WRITE \x2apic, APIC_LVTPC
.if \fixed
	xor	%eax, %eax
	APIC_WRITE \x2apic, APIC_EOI
.endif
	pop	%rdx
	pop	%rcx
	pop	%rax
	iretq

too_close\@:
	sub	STATE(PERIOD), %rdx
	incq	STATE(MERGED)
	jmp	reload\@

empty\@:
	sub	STATE(RELOADED), %rax
	cmp	STATE(ECHO_UNTIL), %rax
	jae	1f
	incq	STATE(DUPLICATE)
	jmp	2f
1:	incq	STATE(SPURIOUS)
2:	mov	STATE(DUPLICATE), %rax
	add	STATE(SPURIOUS), %rax
	cmp	$MAX_EMPTY_PMIS, %rax
	jb	acknowledge\@
give_up\@:
	mov	$LVT_PARKED, %eax
	jmp	leave\@

	.data
	.quad	handler\@
.endm

	.data
	.balign	8
	.globl	sampler_entries
sampler_entries:
.irp global, 0, 1
.irp x2apic, 0, 1
.irp fixed, 0, 1
	HANDLER	\global, \x2apic, \fixed
.endr
.endr
.endr

	.section .note.GNU-stack, "", @progbits
