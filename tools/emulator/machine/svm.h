/* The virtual machine control block (APM vol. 2, appendices B and C). */
#pragma once

#include "tools/emulator/bits.h"

enum exit_code {
	EXIT_READ_CR = 0x00,
	EXIT_WRITE_CR = 0x10,
	EXIT_WRITE_CR8 = 0x18,
	EXIT_READ_DR = 0x20,
	EXIT_WRITE_DR = 0x30,
	EXIT_EXCEPTION = 0x40,
	EXIT_INTR = 0x60,
	EXIT_NMI = 0x61,
	EXIT_VINTR = 0x64,
	EXIT_SELECTIVE_CR0 = 0x65,
	EXIT_RDTSC = 0x6e,
	EXIT_RDPMC = 0x6f,
	EXIT_CPUID = 0x72,
	EXIT_IRET = 0x74,
	EXIT_SWINT = 0x75,
	EXIT_INVD = 0x76,
	EXIT_PAUSE = 0x77,
	EXIT_HLT = 0x78,
	EXIT_INVLPG = 0x79,
	EXIT_INVLPGA = 0x7a,
	EXIT_IO = 0x7b,
	EXIT_MSR = 0x7c,
	EXIT_SHUTDOWN = 0x7f,
	EXIT_VMRUN = 0x80,
	EXIT_VMMCALL = 0x81,
	EXIT_STGI = 0x84,
	EXIT_SKINIT = 0x86,
	EXIT_MONITOR = 0x8a,
	EXIT_MWAIT = 0x8b,
	EXIT_XSETBV = 0x8d,
	EXIT_NESTED_FAULT = 0x400,
};

#define EXIT_INVALID UINT32_MAX /* This is the low half of -1, which is all that QEMU writes. */

#define INTERCEPT(exit)	 BIT((exit) - EXIT_INTR)
#define SVM_INSTRUCTIONS BITS(EXIT_SKINIT - EXIT_INTR, EXIT_VMRUN - EXIT_INTR)

#define V_TPR	       BITS(3, 0)
#define V_IRQ	       BIT(8)
#define V_GIF	       BIT(9)
#define V_PRIORITY     BITS(19, 16)
#define V_IGN_TPR      BIT(20)
#define V_INTR_MASKING BIT(24)
#define V_GIF_ENABLE   BIT(25)

/* VMX lays out its injection field in the same way. */
#define INJECT_VECTOR	 BITS(7, 0)
#define INJECT_TYPE	 BITS(10, 8)
#define INJECT_HAS_ERROR BIT(11)
#define INJECT_VALID	 BIT(31)

#define IO_IN	   BIT(0)
#define IO_STRING  BIT(2)
#define IO_REPEATS BIT(3)
#define IO_SIZE	   BITS(6, 4)
#define IO_PORT	   BITS(31, 16)

#define SEGMENT_ACCESSED   BIT(0)
#define SEGMENT_WRITABLE   BIT(1)
#define SEGMENT_CONFORMING BIT(2)
#define SEGMENT_CODE	   BIT(3)
#define SEGMENT_NOT_SYSTEM BIT(4)
#define SEGMENT_DPL	   BITS(6, 5)
#define SEGMENT_PRESENT	   BIT(7)
#define SEGMENT_LONG	   BIT(9)
#define SEGMENT_32_BIT	   BIT(10)
#define SEGMENT_GRANULAR   BIT(11)

#define DATA_SEGMENT (SEGMENT_PRESENT | SEGMENT_NOT_SYSTEM | SEGMENT_WRITABLE | SEGMENT_ACCESSED)
#define FLAT_SEGMENT (DATA_SEGMENT | SEGMENT_32_BIT | SEGMENT_GRANULAR)
#define LONG_SEGMENT (DATA_SEGMENT | SEGMENT_CODE | SEGMENT_LONG | SEGMENT_GRANULAR)

#define SELECTOR_RPL BITS(1, 0)

struct segment {
	uint16_t selector, attributes;
	uint32_t limit;
	uint64_t base;
};

/* A segment of 4 GiB, for the ring that its selector names. */
static inline struct segment flat_segment(uint16_t selector, uint16_t attributes)
{
	return (struct segment){selector, with_field(attributes, SEGMENT_DPL, selector), UINT32_MAX,
				0};
}

struct __attribute__((packed, aligned(4096))) vmcb {
	uint32_t intercept_cr, intercept_dr, intercept_exceptions;
	uint64_t intercepts;
	uint8_t reserved_1[0x40 - 0x14];
	uint64_t io_map, msr_map, tsc_offset;
	uint32_t asid, tlb_control;
	uint32_t interrupt_control, interrupt_vector;
	uint64_t interrupt_shadow;
	uint64_t exit_code, exit_info_1, exit_info_2;
	uint32_t interrupted, interrupted_error; /* an event whose delivery the exit cut short */
	uint64_t nested_paging;
	uint8_t reserved_2[0xa8 - 0x98];
	uint32_t inject, inject_error;
	uint64_t nested_cr3;
	uint8_t reserved_10[0xc8 - 0xb8];
	uint64_t next_rip;
	uint8_t reserved_3[0x400 - 0xd0];

	struct segment es, cs, ss, ds, fs, gs, gdtr, ldtr, idtr, tr;
	uint8_t reserved_4[0x4cb - 0x4a0];
	uint8_t cpl;
	uint32_t reserved_5;
	uint64_t efer;
	uint8_t reserved_6[0x548 - 0x4d8];
	uint64_t cr4, cr3, cr0, dr7, dr6, rflags, rip;
	uint8_t reserved_7[0x5d8 - 0x580];
	uint64_t rsp;
	uint8_t reserved_8[0x5f8 - 0x5e0];
	uint64_t rax;
	uint64_t star, lstar, cstar, sfmask, kernel_gs_base;
	uint64_t sysenter_cs, sysenter_esp, sysenter_eip;
	uint64_t cr2;
};

_Static_assert(offsetof(struct vmcb, cr2) == 0x640, "the VMCB's layout");
