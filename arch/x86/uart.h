/* Sending through a 16550 or its relatives. Every wait is bounded. */
#pragma once

#include "lib/types.h"

#define UART_COM1	  0x3f8
#define UART_COM2	  0x2f8
#define UART_DEFAULT_BAUD 115200

struct uart {
	/* Either a port, or mapped registers with their layout. */
	uint16_t port;
	volatile uint8_t *registers;
	unsigned stride, access_bytes;

	/* The driver's own. */
	unsigned fifo_size, room, timeouts;
};

/* Whether the interrupt enable register holds a value, as an empty address does not. */
bool uart_probe(struct uart *uart);
/* A weaker test, for a port that the user named: the line status is not all ones. */
bool uart_answers(struct uart *uart);

/* Sets 8N1 at `baud`; with 0, keeps the line as firmware set it. */
void uart_open(struct uart *uart, unsigned baud);

/* A port that stalls again and again is given up. */
void uart_put(struct uart *uart, char character);
/* Waits until the last bit has left. */
void uart_drain(struct uart *uart);
