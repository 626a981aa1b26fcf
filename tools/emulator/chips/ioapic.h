/* The I/O APIC. As in QEMU, a pin's polarity is kept but has no effect. */
#pragma once

#include "tools/emulator/bits.h"

#define IOAPIC_ADDRESS 0xfec00000
#define IOAPIC_PINS    24

/* The lower half of a redirection entry is laid out like the local APIC's ICR. */
#define REDIRECTION_LEVEL	BIT(15)
#define REDIRECTION_DESTINATION BITS(63, 56)

uint32_t ioapic_read(uint64_t offset);
void ioapic_write(uint64_t offset, uint32_t value);
void ioapic_set_pin(unsigned pin, bool is_high);
void ioapic_end_of_interrupt(unsigned vector);

/* The machine provides this function, which sends the entry's message to the local APICs. */
void ioapic_send(uint64_t entry);
