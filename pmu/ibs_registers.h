/* Instruction-based sampling: APM vol. 2, "Instruction-Based Sampling", and Linux's amd-ibs.h. */
#pragma once

#include "lib/types.h"

#define IBS_FETCH_CTL	 0xc0011030
#define IBS_FETCH_LINAD	 0xc0011031
#define IBS_FETCH_PHYSAD 0xc0011032
#define IBS_OP_CTL	 0xc0011033
#define IBS_OP_RIP	 0xc0011034
#define IBS_OP_DATA	 0xc0011035
#define IBS_OP_DATA2	 0xc0011036
#define IBS_OP_DATA3	 0xc0011037
#define IBS_DC_LINAD	 0xc0011038
#define IBS_DC_PHYSAD	 0xc0011039
#define IBS_CTL		 0xc001103a
#define IBS_BR_TARGET	 0xc001103b

/* CPUID 0x8000001B, EAX. */
#define IBS_CAP_VALID	      BIT(0)
#define IBS_CAP_FETCH	      BIT(1)
#define IBS_CAP_OP	      BIT(2)
#define IBS_CAP_OP_COUNT      BIT(4)
#define IBS_CAP_BRANCH_TARGET BIT(5)
#define IBS_CAP_OP_COUNT_EXT  BIT(6)
#define IBS_CAP_RIP_INVALID   BIT(7)
#define IBS_CAP_ZEN4	      BIT(11) /* the L3 filters, and more sources of data */
#define IBS_CAP_DEFAULT	      (IBS_CAP_VALID | IBS_CAP_FETCH | IBS_CAP_OP)

/* Both control registers hold bits 19:4 of the period in their low 16 bits. */
#define IBS_MAX_CNT	MASK(16)
#define IBS_PERIOD_STEP 16

#define IBS_FETCH_EN	       BIT(48)
#define IBS_FETCH_VAL	       BIT(49)
#define IBS_FETCH_IC_MISS      BIT(51)
#define IBS_FETCH_PHYS_VALID   BIT(52)
#define IBS_FETCH_RAND_EN      BIT(57)
#define IBS_FETCH_L3_MISS_ONLY BIT(59)
#define IBS_FETCH_MIN_PERIOD   0x10

#define IBS_OP_L3_MISS_ONLY BIT(16)
#define IBS_OP_EN	    BIT(17)
#define IBS_OP_VAL	    BIT(18)
#define IBS_OP_CNT_CTL	    BIT(19) /* count dispatched ops, not cycles */
#define IBS_OP_MAX_CNT_EXT  (MASK(7) << 20)
#define IBS_OP_CUR_CNT_RAND (MASK(7) << 32)
#define IBS_OP_MIN_PERIOD   0x90

#define IBS_DATA_TAKEN	     BIT(35)
#define IBS_DATA_BRANCH	     BIT(37)
#define IBS_DATA_RIP_INVALID BIT(38)

#define IBS_DATA3_LOAD	       BIT(0)
#define IBS_DATA3_STORE	       BIT(1)
#define IBS_DATA3_DC_MISS      BIT(7)
#define IBS_DATA3_NO_MAB_ALLOC BIT(16)
#define IBS_DATA3_LINEAR_VALID BIT(17)
#define IBS_DATA3_PHYS_VALID   BIT(18)
#define IBS_DATA3_SW_PREFETCH  BIT(21)

#define IBS_CTL_LVT_OFFSET	 MASK(4)
#define IBS_CTL_LVT_OFFSET_VALID BIT(8)
