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

/* The same for inline assembly: EXPECT_FAULT("1b", "%l[faulted]"). */
#define EXPECT_FAULT(at, resume) \
	"\n.pushsection .expected_faults, \"a\"\n.balign 4\n" \
	".long " at " - ., " resume " - .\n.popsection\n"

/* The vector of this CPU's latest expected fault, which tells #GP from #UD. */
unsigned last_expected_fault(void);

#endif
