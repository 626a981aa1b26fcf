/* Intel's 8259A data sheet. */
#include "tools/emulator/chips/pic.h"

#define CHIP_LINES   8
#define NO_LINE	     CHIP_LINES
#define CASCADE_LINE 2

#define ICW1		    BIT(4)
#define ICW1_HAS_ICW4	    BIT(0)
#define ICW1_SINGLE	    BIT(1)
#define ICW2_BASE	    BITS(7, 3)
#define ICW4_AUTOMATIC_EOI  BIT(1)
#define OCW2_LINE	    BITS(2, 0)
#define OCW2_EOI	    BIT(5)
#define OCW2_SPECIFIC	    BIT(6)
#define OCW3		    BIT(3)
#define OCW3_READ_SERVICE   BIT(0)
#define OCW3_SETS_READ	    BIT(1)
#define OCW3_SPECIAL_MASK   BIT(5)
#define OCW3_SETS_MASK_MODE BIT(6)

/* The vectors and masks are those that a BIOS leaves. */
static struct pic {
	uint8_t base, mask;
	uint8_t lines, edges, in_service, level_triggered;
	uint8_t awaited; /* Bit n is set if ICWn is still to come. */
	bool ends_automatically, reads_service, has_special_mask;
} master = {.base = 0x08, .mask = 0xb8}, slave = {.base = 0x70, .mask = 0x8e};

/*
 * The 8259s are silent until written to: a kernel would take the BIOS's timer for a double fault.
 */
static bool is_in_use;

static unsigned first_line(unsigned lines)
{
	return __builtin_ctz(lines | BIT(NO_LINE));
}

static uint8_t own_requests(const struct pic *pic)
{
	return (pic->edges & ~pic->level_triggered) | (pic->lines & pic->level_triggered);
}

static unsigned winner(const struct pic *pic, uint8_t requests)
{
	unsigned line = first_line(requests & ~pic->mask);

	return line < first_line(pic->in_service & ~(pic->has_special_mask ? pic->mask : 0))
		       ? line
		       : NO_LINE;
}

static uint8_t requests_of(const struct pic *pic)
{
	bool cascades = pic == &master && winner(&slave, own_requests(&slave)) != NO_LINE;

	return own_requests(pic) | (cascades ? BIT(CASCADE_LINE) : 0);
}

unsigned pic_vector(void)
{
	unsigned line = winner(&master, requests_of(&master));

	if (line == NO_LINE || !is_in_use)
		return 0;
	return line == CASCADE_LINE ? slave.base + winner(&slave, requests_of(&slave))
				    : master.base + line;
}

static unsigned begin_service(struct pic *pic)
{
	unsigned line = winner(pic, requests_of(pic));

	pic->edges &= ~BIT(line);
	if (!pic->ends_automatically)
		pic->in_service |= BIT(line);
	return line;
}

void pic_acknowledge(void)
{
	if (begin_service(&master) == CASCADE_LINE)
		begin_service(&slave);
}

void pic_set_line(unsigned line, bool is_high)
{
	struct pic *pic = line < CHIP_LINES ? &master : &slave;
	uint8_t bit = line == CASCADE_LINE ? 0 : BIT(line % CHIP_LINES);

	if (is_high)
		pic->edges |= bit & ~pic->lines;
	pic->lines = is_high ? pic->lines | bit : pic->lines & ~bit;
}

static void write_command(struct pic *pic, uint8_t value)
{
	if (value & ICW1) {
		*pic = (struct pic){.base = pic->base,
				    .lines = pic->lines,
				    .level_triggered = pic->level_triggered,
				    .awaited = BIT(2) | (value & ICW1_SINGLE ? 0 : BIT(3)) |
					       (value & ICW1_HAS_ICW4 ? BIT(4) : 0)};
	} else if (value & OCW3) {
		if (value & OCW3_SETS_READ)
			pic->reads_service = value & OCW3_READ_SERVICE;
		if (value & OCW3_SETS_MASK_MODE)
			pic->has_special_mask = value & OCW3_SPECIAL_MASK;
	} else if (value & OCW2_EOI) {
		pic->in_service &= ~BIT(value & OCW2_SPECIFIC ? field(value, OCW2_LINE)
							      : first_line(pic->in_service));
	}
}

static void write_data(struct pic *pic, uint8_t value)
{
	unsigned word = first_line(pic->awaited);

	if (!pic->awaited)
		pic->mask = value;
	else if (word == 2)
		pic->base = value & ICW2_BASE;
	else if (word == 4)
		pic->ends_automatically = value & ICW4_AUTOMATIC_EOI;
	pic->awaited &= ~BIT(word);
}

static struct pic *pic_at(uint16_t port)
{
	return within(port, PORT_PIC_MASTER, 2) || port == PORT_PIC_LEVELS ? &master : &slave;
}

void pic_write(uint16_t port, uint8_t value)
{
	if (port >= PORT_PIC_LEVELS) {
		pic_at(port)->level_triggered = value;
		return;
	}
	is_in_use = true;
	(port % 2 ? write_data : write_command)(pic_at(port), value);
}

uint8_t pic_read(uint16_t port)
{
	const struct pic *pic = pic_at(port);

	if (port >= PORT_PIC_LEVELS)
		return pic->level_triggered;
	return port % 2 ? pic->mask : pic->reads_service ? pic->in_service : requests_of(pic);
}
