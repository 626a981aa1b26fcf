/*
 * Intel's extended page tables. QEMU walks only AMD's format, so it gets a shadow that is filled
 * fault by fault and, like a TLB, emptied by INVEPT.
 */
#pragma once

#include "tools/emulator/bits.h"

#define EPT_READ	  BIT(0)
#define EPT_WRITE	  BIT(1)
#define EPT_EXECUTE	  BIT(2)
#define EPT_MISCONFIGURED NEVER

/*
 * Returns the address of the shadow tables, which is valid until the next call of any function
 * here.
 */
uint64_t ept_shadow(uint64_t pointer);
/* The rights that the tables give an address, or EPT_MISCONFIGURED. The shadow gets them too. */
uint64_t ept_translate(uint64_t pointer, uint64_t address);
void ept_invalidate(void);
