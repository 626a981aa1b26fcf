/*
 * Instructions that are expected to fault. Any exception at `at`, in either ring, resumes at
 * `resume` with all registers as they were. In ring 0 that takes no IRET, so an NMI handler may
 * fault and still have NMIs blocked.
 */
#pragma once

#ifdef __ASSEMBLER__
/* clang-format off */
.macro EXPECT_FAULT at, resume
	.pushsection .expected_faults, "a"
	.balign 4
	.long \at - ., \resume - .
	.popsection
.endm
/* clang-format on */
#else

#include "lib/types.h"

/* The same for inline assembly: EXPECT_FAULT("1b", "%l[faulted]"). */
#define EXPECT_FAULT(at, resume) \
	"\n.pushsection .expected_faults, \"a\"\n.balign 4\n" \
	".long " at " - ., " resume " - .\n.popsection\n"

/* The vector and the error code of this CPU's latest expected fault. */
unsigned last_expected_fault(void);
uint64_t last_expected_error_code(void);

#endif
