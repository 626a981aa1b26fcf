#include "arch/x86/reset_mark.h"

#include "arch/x86/io.h"

#define CMOS_INDEX 0x70
#define CMOS_DATA  0x71
/* The mark is in the last bytes of CMOS RAM, which QEMU, SeaBIOS and OVMF leave alone. */
#define MARK_OFFSET 0x7c

static const uint8_t mark[] = {'p', 'm', 'u', 'R'};

void reset_mark_write(bool set)
{
	for (unsigned i = 0; i < sizeof(mark); i++) {
		outb(CMOS_INDEX, MARK_OFFSET + i);
		outb(CMOS_DATA, set ? mark[i] : 0);
	}
}

bool reset_mark_is_set(void)
{
	for (unsigned i = 0; i < sizeof(mark); i++) {
		outb(CMOS_INDEX, MARK_OFFSET + i);
		if (inb(CMOS_DATA) != mark[i])
			return false;
	}
	return true;
}
