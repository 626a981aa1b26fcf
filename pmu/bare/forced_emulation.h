/* KVM's prefix for tests, which makes it emulate the next instruction. */
#pragma once

#include "arch/x86/fault.h"
#include "pmu/workloads.h"

#define WORDS_AS_TEXT(...)  #__VA_ARGS__
#define LIST_AS_TEXT(macro) WORDS_AS_TEXT(macro)

/* Without kvm.force_emulation_prefix=1, and on any other machine, the prefix raises #UD. */
static inline bool forced_emulation_is_offered(void)
{
	__asm__ goto("1: " LIST_AS_TEXT(FORCE_EMULATION) "; nop" EXPECT_FAULT("1b", "%l[refused]")
		     :
		     :
		     :
		     : refused);
	return true;
refused:
	return false;
}
