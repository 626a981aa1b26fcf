/* Instruction formats, from the opcode maps in SDM vol. 2, appendix A. */
#include "tools/emulator/x86/decode.h"

#define REX_B BIT(0)
#define REX_X BIT(1)
#define REX_R BIT(2)
#define REX_W BIT(3)

#define OPCODE_CMPS 0xa7
#define OPCODE_SCAS 0xaf

/* clang-format off */
/*
 * Each letter says what follows an opcode, and each row has 16 opcodes:
 *   .  nothing        b  8-bit immediate        z  16- or 32-bit immediate
 *   m  ModRM          B  ModRM and b            Z  ModRM and z
 *   p  a prefix       w  16-bit immediate       v  up to 64-bit immediate
 *   a  an address     e  ENTER's three bytes    j  32-bit displacement
 *   x  not decoded    t  ModRM, and TEST's immediate
 */
/* clang-format on */
static const char one_byte_forms[] = "mmmmbz..mmmmbz.x"
				     "mmmmbz..mmmmbz.."
				     "mmmmbzp.mmmmbzp."
				     "mmmmbzp.mmmmbzp."
				     "................"
				     "................"
				     "..xmppppzZbB...."
				     "bbbbbbbbbbbbbbbb"
				     "BZBBmmmmmmmmmmmm"
				     "..........x....."
				     "aaaa....bz......"
				     "bbbbbbbbvvvvvvvv"
				     "BBw.xxBZe.w..b.."
				     "mmmmbb..mmmmmmmm"
				     "bbbbbbbbjjxb...."
				     "p.pp..tt......mm";

static const char two_byte_forms[] = "mmmmx.....x.xm.B"
				     "mmmmmmmmmmmmmmmm"
				     "mmmmxxxxmmmmmmmm"
				     "......x.xxxxxxxx"
				     "mmmmmmmmmmmmmmmm"
				     "mmmmmmmmmmmmmmmm"
				     "mmmmmmmmmmmmmmmm"
				     "BBBBmmm.mmxxmmmm"
				     "jjjjjjjjjjjjjjjj"
				     "mmmmmmmmmmmmmmmm"
				     "...mBmxx...mBmmm"
				     "mmmmmmmmmmBmmmmm"
				     "mmBmBBBm........"
				     "mmmmmmmmmmmmmmmm"
				     "mmmmmmmmmmmmmmmm"
				     "mmmmmmmmmmmmmmmm";

struct reader {
	const uint8_t *bytes;
	unsigned used, rex;
	enum code_size size;
	bool long_mode;
};

static uint8_t next_byte(struct reader *reader)
{
	unsigned at = reader->used++;

	return at < MAX_INSTRUCTION_LENGTH ? reader->bytes[at] : 0;
}

static int64_t next_signed(struct reader *reader, unsigned size)
{
	uint64_t value = 0;

	for (unsigned i = 0; i < size; i++)
		value |= (uint64_t)next_byte(reader) << (8 * i);
	return size ? (int64_t)(value << (64 - 8 * size)) >> (64 - 8 * size) : 0;
}

/* Returns the first byte that is no prefix. */
static uint8_t read_prefixes(struct reader *reader, struct instruction *instruction)
{
	for (;;) {
		uint8_t byte = next_byte(reader);

		if (reader->long_mode && byte >> 4 == 4) {
			reader->rex = byte;
			continue;
		}
		if (one_byte_forms[byte] != 'p')
			return byte;
		reader->rex = 0;
		if (byte == 0x66)
			instruction->operand_size = reader->size == CODE_16_BIT ? 4 : 2;
		else if (byte == 0x67)
			instruction->address_size = reader->size == CODE_32_BIT ? 2 : 4;
		else if (byte == 0x64 || byte == 0x65)
			instruction->segment = byte == 0x64 ? SEGMENT_FS : SEGMENT_GS;
		else if (byte == 0xf0)
			instruction->locked = true;
		else if (byte == 0xf2 || byte == 0xf3)
			instruction->repeat = byte;
	}
}

static unsigned read_vex_opcode(struct reader *reader, bool three_bytes)
{
	uint8_t first = next_byte(reader);
	unsigned inverted_rex = (uint8_t)~first >> 5, map = 1;

	reader->rex = inverted_rex & REX_R;
	if (three_bytes) {
		map = field(first, BITS(4, 0));
		reader->rex = inverted_rex | (next_byte(reader) & BIT(7) ? REX_W : 0);
	}
	return map << 8 | next_byte(reader);
}

static unsigned read_opcode(struct reader *reader, struct instruction *instruction)
{
	uint8_t byte = read_prefixes(reader, instruction);

	instruction->vex = reader->long_mode && (byte == 0xc4 || byte == 0xc5);
	if (instruction->vex)
		return read_vex_opcode(reader, byte == 0xc4);
	if (byte != 0x0f)
		return byte;
	byte = next_byte(reader);
	if (byte == 0x38 || byte == 0x3a)
		return (byte == 0x38 ? MAP_0F38 : MAP_0F3A) | next_byte(reader);
	return MAP_0F | byte;
}

static uint8_t extended(const struct reader *reader, unsigned number, unsigned rex_bit)
{
	return (number & 7) | (reader->rex & rex_bit ? 8 : 0);
}

static void read_modrm(struct reader *reader, struct instruction *instruction)
{
	uint8_t modrm = next_byte(reader), mod = modrm >> 6;

	instruction->reg = extended(reader, modrm >> 3, REX_R);
	instruction->rm = extended(reader, modrm, REX_B);
	if (mod == 3)
		return;
	instruction->has_memory = true;
	if (instruction->address_size == 2) {
		instruction->displacement =
			next_signed(reader, !mod && (modrm & 7) == RSI ? 2 : mod);
		return;
	}
	instruction->base = instruction->rm;

	bool has_sib = (modrm & 7) == RSP;

	if (has_sib) {
		uint8_t sib = next_byte(reader), index = extended(reader, sib >> 3, REX_X);

		instruction->scale = sib >> 6;
		instruction->index = index == RSP ? NO_REGISTER : index;
		instruction->base = extended(reader, sib, REX_B);
	}
	if (mod == 0 && (instruction->base & 7) == RBP) {
		instruction->base = reader->long_mode && !has_sib ? RIP_RELATIVE : NO_REGISTER;
		mod = 2;
	}
	instruction->displacement = next_signed(reader, mod == 2 ? 4 : mod);
}

static unsigned immediate_size(char form, const struct instruction *instruction)
{
	unsigned word = least(instruction->operand_size, 4);

	switch (form) {
	case 'b':
	case 'B':
		return 1;
	case 'w':
		return 2;
	case 'e':
		return 3;
	case 'j':
	case 'z':
	case 'Z':
		return word;
	case 'v':
		return instruction->operand_size;
	case 't':
		return (instruction->reg & 7) > 1 ? 0 : instruction->opcode & 1 ? word : 1;
	default:
		return 0;
	}
}

static enum flow flow_of(const struct instruction *instruction)
{
	static const uint8_t group_5[8] = {
		[2] = FLOW_INDIRECT_CALL, [3] = FLOW_FAR, [4] = FLOW_INDIRECT_JUMP, [5] = FLOW_FAR};

	switch (instruction->opcode) {
	case 0x70 ... 0x7f: /* Jcc */
	case 0xe0 ... 0xe3: /* LOOPcc, JRCXZ */
	case MAP_0F + 0x80 ... MAP_0F + 0x8f:
		return FLOW_CONDITIONAL;
	case 0xe8:
		return FLOW_CALL;
	case 0xe9:
	case 0xeb:
		return FLOW_JUMP;
	case 0xc2:
	case 0xc3:
		return FLOW_RETURN;
	case 0x9a:	    /* far CALL */
	case 0xea:	    /* far JMP */
	case 0xca ... 0xcd: /* far RET, INT3, INT */
	case 0xcf:	    /* IRET */
	case MAP_0F + 0x05: /* SYSCALL */
	case MAP_0F + 0x07: /* SYSRET */
	case MAP_0F + 0x34: /* SYSENTER */
	case MAP_0F + 0x35: /* SYSEXIT */
		return FLOW_FAR;
	case 0xff:
		return group_5[instruction->reg & 7];
	case 0x6c ... 0x6f: /* INS, OUTS */
	case 0xa4 ... 0xa7: /* MOVS, CMPS */
	case 0xaa ... 0xaf: /* STOS, LODS, SCAS */
		return instruction->repeat ? FLOW_REPEAT : FLOW_NEXT;
	default:
		return FLOW_NEXT;
	}
}

static char form_of(unsigned opcode)
{
	if (opcode < MAP_0F)
		return one_byte_forms[opcode];
	if (opcode < MAP_0F38)
		return two_byte_forms[opcode - MAP_0F];
	return opcode < MAP_0F3A ? 'm' : 'B';
}

bool repeats_to_the_end(const struct instruction *instruction)
{
	unsigned word_form = instruction->opcode | 1;

	return instruction->flow == FLOW_REPEAT && word_form != OPCODE_CMPS &&
	       word_form != OPCODE_SCAS;
}

bool decode_instruction(const uint8_t *bytes, enum code_size size, struct instruction *instruction)
{
	struct reader reader = {.bytes = bytes, .size = size, .long_mode = size == CODE_64_BIT};

	*instruction = (struct instruction){
		.operand_size = least(size, CODE_32_BIT),
		.address_size = size,
		.base = NO_REGISTER,
		.index = NO_REGISTER,
	};
	instruction->opcode = read_opcode(&reader, instruction);
	instruction->rex = reader.rex;
	if (reader.rex & REX_W)
		instruction->operand_size = 8;

	char form = form_of(instruction->opcode);

	if (form == 'm' || form == 'B' || form == 'Z' || form == 't') {
		read_modrm(&reader, instruction);
	} else if (form == 'a') {
		instruction->has_memory = true;
		instruction->displacement = next_signed(&reader, instruction->address_size);
	} else {
		instruction->rm = extended(&reader, instruction->opcode, REX_B);
	}
	instruction->immediate = next_signed(&reader, immediate_size(form, instruction));
	instruction->length = reader.used;
	instruction->flow = flow_of(instruction);
	return form != 'x' && reader.used <= MAX_INSTRUCTION_LENGTH;
}
