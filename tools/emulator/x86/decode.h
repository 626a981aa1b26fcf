/* The length, operands and control flow of one instruction. */
#pragma once

#include "tools/emulator/bits.h"

#define MAX_INSTRUCTION_LENGTH 15
#define NO_REGISTER	       0xff
#define RIP_RELATIVE	       0xfe

/* Opcodes behind an escape are numbered from these. */
#define MAP_0F	 0x100
#define MAP_0F38 0x200
#define MAP_0F3A 0x300

enum gpr {
	RAX,
	RCX,
	RDX,
	RBX,
	RSP,
	RBP,
	RSI,
	RDI,
	R11 = 11,
	GPR_COUNT = 16,
};

/* Each value is the size of an address, in bytes. */
enum code_size {
	CODE_16_BIT = 2,
	CODE_32_BIT = 4,
	CODE_64_BIT = 8,
};

enum segment_override {
	SEGMENT_FLAT,
	SEGMENT_FS,
	SEGMENT_GS,
};

enum flow {
	FLOW_NEXT,
	FLOW_JUMP,
	FLOW_CALL,
	FLOW_CONDITIONAL,
	FLOW_RETURN,
	FLOW_INDIRECT_JUMP,
	FLOW_INDIRECT_CALL,
	FLOW_FAR, /* also INT, IRET, SYSCALL and their kin */
	FLOW_REPEAT,
};

struct instruction {
	int64_t displacement, immediate;
	uint16_t opcode;
	uint8_t length;
	uint8_t operand_size, address_size; /* Both are in bytes, and ignore byte opcodes. */
	uint8_t reg, rm;		    /* ModRM's fields, with their REX bits */
	uint8_t base, index, scale;
	uint8_t segment;
	uint8_t flow;
	bool has_memory, locked, rex, vex;
	uint8_t repeat; /* the F2 or F3 prefix, or 0 */
};

/*
 * Reads up to MAX_INSTRUCTION_LENGTH bytes, and returns false if it cannot decode them. For a
 * memory operand with a 16-bit address, it gives only the displacement.
 */
bool decode_instruction(const uint8_t *bytes, enum code_size size, struct instruction *instruction);

/* Whether the instruction has opcode 0F 01, no memory operand, and these two fields in ModRM. */
static inline bool is_system_group(const struct instruction *instruction, unsigned reg, unsigned rm)
{
	return instruction->opcode == MAP_0F + 0x01 && !instruction->has_memory &&
	       instruction->reg == reg && instruction->rm == rm;
}

static inline bool is_xsetbv(const struct instruction *instruction)
{
	return is_system_group(instruction, 2, 1);
}

/* Whether a conditional branch will be taken, given the flags and RCX before it. */
bool branch_is_taken(const struct instruction *instruction, uint64_t rflags, uint64_t rcx);
/* Whether a conditional branch was taken, given the flags and RCX after it. */
bool branch_was_taken(const struct instruction *instruction, uint64_t rflags, uint64_t rcx);
/* Whether the instruction is a REP that ends only when RCX reaches 0. */
bool repeats_to_the_end(const struct instruction *instruction);
