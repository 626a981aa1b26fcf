#include "arch/x86/pic.h"

#include "arch/x86/interrupts.h"
#include "arch/x86/io.h"

#define PIC_MASTER 0x20
#define PIC_SLAVE  0xa0
#define PIC_DATA   1 /* offset */

#define PIC_LINES	 8
#define PIC_CASCADE_LINE 2
#define ICW1_START	 0x11 /* edge-triggered, cascaded, with an ICW4 */
#define ICW4_8086	 0x01

void pic_set_masks(uint16_t masks)
{
	outb(PIC_MASTER + PIC_DATA, (uint8_t)masks);
	outb(PIC_SLAVE + PIC_DATA, (uint8_t)(masks >> PIC_LINES));
}

uint16_t pic_mask_all(void)
{
	uint16_t masks = inb(PIC_MASTER + PIC_DATA) | inb(PIC_SLAVE + PIC_DATA) << PIC_LINES;

	pic_set_masks(UINT16_MAX);
	return masks;
}

static void pic_start(uint16_t port, uint8_t first_vector, uint8_t cascade)
{
	outb(port, ICW1_START);
	outb(port + PIC_DATA, first_vector);
	outb(port + PIC_DATA, cascade);
	outb(port + PIC_DATA, ICW4_8086);
}

void pic_remap(void)
{
	pic_start(PIC_MASTER, VECTOR_PIC_BASE, BIT(PIC_CASCADE_LINE));
	pic_start(PIC_SLAVE, VECTOR_PIC_BASE + PIC_LINES, PIC_CASCADE_LINE);
	pic_set_masks(UINT16_MAX);
}
