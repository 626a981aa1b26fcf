/* Sending through a 16550 or its relatives. Every wait is bounded. */
#pragma once

#include "lib/types.h"

#define UART_COM1	  0x3f8
#define UART_COM2	  0x2f8
#define UART_DEFAULT_BAUD 115200

struct uart {
	/* A UART has either an I/O port, or mapped registers with their layout. */
	uint16_t port;
	volatile uint8_t *registers;
	unsigned stride, access_bytes;

	/* Only uart.c uses these fields. */
	unsigned fifo_size, room, timeouts;
};

/* Returns whether the interrupt enable register holds a value, which shows that a UART is there. */
bool uart_probe(struct uart *uart);
/* This weaker test is for a port that the user named: the line status must not be all ones. */
bool uart_answers(struct uart *uart);

/* Sets 8N1 at `baud`; with 0, keeps the line as firmware set it. */
void uart_open(struct uart *uart, unsigned baud);

/* Drops the character if the port has stalled several times in a row. */
void uart_put(struct uart *uart, char character);
/* Waits until the last bit has left. */
void uart_drain(struct uart *uart);
