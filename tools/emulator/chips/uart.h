/*
 * A 16550A that sends at once. It holds one received byte, which no reset of the FIFO drops, so
 * input that was typed ahead is not lost. As in QEMU, its interrupt does not need OUT2.
 */
#pragma once

#include "tools/emulator/bits.h"

enum uart_register {
	UART_DATA,
	UART_INTERRUPT_ENABLE,
	UART_INTERRUPT_ID, /* A write goes to the FIFO's controls. */
	UART_LINE_CONTROL,
	UART_MODEM_CONTROL,
	UART_LINE_STATUS,
	UART_MODEM_STATUS,
	UART_SCRATCH,
	UART_PORTS,
};

#define LINE_HAS_DATA BIT(0)
#define LINE_CAN_SEND BIT(5)

uint8_t uart_read(unsigned reg);
/* Returns whether the value is a byte to be transmitted. */
bool uart_write(unsigned reg, uint8_t value);
bool uart_interrupts(void);
/* Whether the UART has room for a byte, and would interrupt for it. */
bool uart_awaits_byte(void);
/* Whether the UART has room for a byte, and the kernel has kept polling since the last call. */
bool uart_is_polled(void);
void uart_receive(uint8_t byte);
