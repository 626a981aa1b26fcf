#include "arch/x86/msr.h"

#include "arch/x86/fault.h"

/* A fault skips the instruction that sets `done`, and leaves the zeros in EDX:EAX. */
#define GUARDED(instruction) "1: " instruction "; movb $1, %[done]; 2:" EXPECT_FAULT("1b", "2b")

bool msr_read(uint32_t msr, uint64_t *value)
{
	uint32_t low = 0;
	uint32_t high = 0;
	bool done = false;

	__asm__ volatile(GUARDED("rdmsr")
			 : "+a"(low), "+d"(high), [done] "+q"(done)
			 : "c"(msr)
			 : "memory");
	*value = (uint64_t)high << 32 | low;
	return done;
}

bool msr_write(uint32_t msr, uint64_t value)
{
	bool done = false;

	__asm__ volatile(GUARDED("wrmsr")
			 : [done] "+q"(done)
			 : "c"(msr), "a"((uint32_t)value), "d"((uint32_t)(value >> 32))
			 : "memory");
	return done;
}

bool pmc_read(uint32_t counter, uint64_t *value)
{
	uint32_t low = 0;
	uint32_t high = 0;
	bool done = false;

	__asm__ volatile(GUARDED("rdpmc")
			 : "+a"(low), "+d"(high), [done] "+q"(done)
			 : "c"(counter)
			 : "memory");
	*value = (uint64_t)high << 32 | low;
	return done;
}
