/* Each CPU's GDT, TSS and IDT. */
#pragma once

#define TSS_RSP0 4 /* offset */

#ifndef __ASSEMBLER__

#include "lib/types.h"

/* The operand of LGDT, LIDT, SGDT and SIDT. */
struct table_pointer {
	uint16_t limit;
	uint64_t base;
} PACKED;

/* Both work on CPU `index`'s tables without using GS, since loading the tables resets GS. */
void descriptors_build(unsigned index);
void descriptors_load(unsigned index);

/* Loads CS, SS, and `data` into DS, ES and GS. */
void load_segments(uint16_t code, uint16_t stack, uint16_t data);

#endif
