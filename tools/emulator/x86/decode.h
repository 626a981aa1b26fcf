/* The length, operands and control flow of one instruction in 32-bit or 64-bit code. */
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
	GPR_COUNT = 16,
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
	uint8_t operand_size, address_size; /* in bytes; byte opcodes are not told apart */
	uint8_t reg, rm;		    /* ModRM's fields, with their REX bits */
	uint8_t base, index, scale;
	uint8_t segment;
	uint8_t flow;
	bool has_memory, locked, rex, vex;
	uint8_t repeat; /* the F2 or F3 prefix, or 0 */
};

/* Reads up to MAX_INSTRUCTION_LENGTH bytes. False for what it cannot decode. */
bool decode_instruction(const uint8_t *bytes, bool long_mode, struct instruction *instruction);

/* Whether a conditional branch will be taken, given the flags and RCX before it. */
bool branch_is_taken(const struct instruction *instruction, uint64_t rflags, uint64_t rcx);
