/* The two 8259 interrupt controllers, with fixed priorities, and their edge and level registers. */
#pragma once

#include "tools/emulator/bits.h"

#define PIC_LINES	16
#define PORT_PIC_MASTER 0x20
#define PORT_PIC_SLAVE	0xa0
#define PORT_PIC_LEVELS 0x4d0

uint8_t pic_read(uint16_t port);
void pic_write(uint16_t port, uint8_t value);
void pic_set_line(unsigned line, bool is_high);
/* Returns the vector that the 8259s ask the CPU to take, or 0. */
unsigned pic_vector(void);
/* Call this when the CPU takes the vector that pic_vector() returned. */
void pic_acknowledge(void);
