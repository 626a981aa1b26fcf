/* Flags, control-register bits and exception numbers (APM vol. 2). */
#pragma once

#include "tools/emulator/bits.h"

#define RFLAGS_CF     BIT(0)
#define RFLAGS_ALWAYS BIT(1)
#define RFLAGS_PF     BIT(2)
#define RFLAGS_AF     BIT(4)
#define RFLAGS_ZF     BIT(6)
#define RFLAGS_SF     BIT(7)
#define RFLAGS_TF     BIT(8)
#define RFLAGS_IF     BIT(9)
#define RFLAGS_DF     BIT(10)
#define RFLAGS_OF     BIT(11)
#define RFLAGS_NT     BIT(14)
#define RFLAGS_RF     BIT(16)
#define RFLAGS_VM     BIT(17)
#define RFLAGS_VALID  UINT64_C(0x3f7fd5)

#define CR0_PE BIT(0)
#define CR0_TS BIT(3)
#define CR0_ET BIT(4)
#define CR0_NE BIT(5)
#define CR0_WP BIT(16)
#define CR0_NW BIT(29)
#define CR0_CD BIT(30)
#define CR0_PG BIT(31)

#define CR4_PAE	    BIT(5)
#define CR4_LA57    BIT(12)
#define CR4_VMXE    BIT(13)
#define CR4_OSXSAVE BIT(18)
#define CR4_PKE	    BIT(22)

#define DR6_SINGLE_STEP BIT(14)
#define DR6_AT_RESET	0xffff0ff0
#define DR7_AT_RESET	0x400

#define LEAF_XSAVE 0xd
#define XCR0_X87   BIT(0)
/* The guest gets x87, SSE, AVX and PKRU, which is all that QEMU runs except MPX. */
#define XCR0_OFFERED (BITS(2, 0) | BIT(9))

#define IA32_SYSENTER_CS  0x174
#define IA32_SYSENTER_EIP 0x176
#define MSR_STAR	  0xc0000081
#define MSR_LSTAR	  0xc0000082
#define MSR_SFMASK	  0xc0000084
#define MSR_EFER	  0xc0000080
#define MSR_TSC_AUX	  0xc0000103
#define EFER_SCE	  BIT(0)
#define EFER_LME	  BIT(8)
#define EFER_LMA	  BIT(10)
#define EFER_NXE	  BIT(11)
#define EFER_SVME	  BIT(12)

#define PAGE_SIZE      4096
#define PTE_PRESENT    BIT(0)
#define PTE_WRITABLE   BIT(1)
#define PTE_USER       BIT(2)
#define PTE_ACCESSED   BIT(5)
#define PTE_DIRTY      BIT(6)
#define PTE_LARGE      BIT(7)
#define PTE_ADDRESS    BITS(51, 12)
#define PTE_NO_EXECUTE BIT(63)

#define PAE_TOP_ADDRESS BITS(31, 5) /* of CR3 */
#define PAGE_SHIFT	12
#define TABLE_BITS	9
#define TABLE_ENTRIES	512

#define PAGE_FAULT_WRITE BIT(1)
#define PAGE_FAULT_FETCH BIT(4)

enum exception {
	VECTOR_DB = 1,
	VECTOR_NMI = 2,
	VECTOR_BP = 3,
	VECTOR_UD = 6,
	VECTOR_NM = 7,
	VECTOR_DF = 8,
	VECTOR_GP = 13,
	VECTOR_PF = 14,
};

#define VECTORS_WITH_ERROR_CODE (BIT(8) | BITS(14, 10) | BIT(17))
