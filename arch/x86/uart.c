#include "arch/x86/uart.h"

#include "arch/x86/cpu.h"
#include "arch/x86/io.h"
#include "arch/x86/time.h"

#define UART_THR 0
#define UART_IER 1
#define UART_FCR 2 /* A write reaches this register. */
#define UART_IIR 2 /* A read reaches this register. */
#define UART_LCR 3
#define UART_MCR 4
#define UART_LSR 5
#define UART_DLL 0 /* The divisor is here while LCR_DLAB is set. */
#define UART_DLM 1

#define IER_PROBE     0x05
#define IER_STANDARD  0x0f
#define FCR_ENABLE    0x01
#define IIR_FIFO      0xc0
#define LCR_8N1	      0x03
#define LCR_DLAB      0x80
#define MCR_DTR_RTS   0x03
#define LSR_THR_EMPTY 0x20
#define LSR_IDLE      0x40

#define FIFO_SIZE 16

/* The limit is far longer than any baud rate needs, as a virtual port stalls with its reader. */
#define STALL_LIMIT_US 3000000
#define MAX_TIMEOUTS   3

static uint8_t uart_get(const struct uart *uart, unsigned reg)
{
	if (!uart->registers)
		return inb(uart->port + reg);

	volatile void *address = uart->registers + (size_t)reg * uart->stride;

	if (uart->access_bytes == sizeof(uint32_t))
		return (uint8_t)(*(volatile uint32_t *)address);
	if (uart->access_bytes == sizeof(uint16_t))
		return (uint8_t)(*(volatile uint16_t *)address);
	return *(volatile uint8_t *)address;
}

static void uart_set(const struct uart *uart, unsigned reg, uint8_t value)
{
	if (!uart->registers) {
		outb(uart->port + reg, value);
		return;
	}
	volatile void *address = uart->registers + (size_t)reg * uart->stride;

	if (uart->access_bytes == sizeof(uint32_t))
		*(volatile uint32_t *)address = value;
	else if (uart->access_bytes == sizeof(uint16_t))
		*(volatile uint16_t *)address = value;
	else
		*(volatile uint8_t *)address = value;
}

bool uart_answers(struct uart *uart)
{
	return uart_get(uart, UART_LSR) != UINT8_MAX;
}

static bool ier_holds(const struct uart *uart, uint8_t value)
{
	uart_set(uart, UART_IER, value);
	return (uart_get(uart, UART_IER) & IER_STANDARD) == value;
}

bool uart_probe(struct uart *uart)
{
	return uart_answers(uart) && ier_holds(uart, IER_PROBE) && ier_holds(uart, 0);
}

void uart_open(struct uart *uart, unsigned baud)
{
	if (baud) {
		unsigned divisor = UART_DEFAULT_BAUD / baud;

		uart_set(uart, UART_LCR, LCR_DLAB | LCR_8N1);
		uart_set(uart, UART_DLL, (uint8_t)divisor);
		uart_set(uart, UART_DLM, (uint8_t)(divisor >> 8));
		uart_set(uart, UART_LCR, LCR_8N1);
	}
	uart_set(uart, UART_IER, 0);
	uart_set(uart, UART_MCR, MCR_DTR_RTS);
	uart_set(uart, UART_FCR, FCR_ENABLE);
	uart->fifo_size = (uart_get(uart, UART_IIR) & IIR_FIFO) == IIR_FIFO ? FIFO_SIZE : 1;
}

static bool wait_for_status(struct uart *uart, uint8_t status)
{
	while (uart->timeouts < MAX_TIMEOUTS) {
		uint64_t deadline = deadline_in_us(STALL_LIMIT_US);

		do {
			if (uart_get(uart, UART_LSR) & status) {
				uart->timeouts = 0;
				return true;
			}
			cpu_pause();
		} while (!deadline_passed(deadline));
		uart->timeouts++;
	}
	return false;
}

void uart_put(struct uart *uart, char character)
{
	if (!uart->room) {
		if (!wait_for_status(uart, LSR_THR_EMPTY))
			return;
		uart->room = uart->fifo_size;
	}
	uart_set(uart, UART_THR, (uint8_t)character);
	uart->room--;
}

void uart_drain(struct uart *uart)
{
	wait_for_status(uart, LSR_IDLE);
}
