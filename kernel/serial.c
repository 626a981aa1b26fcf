#include "kernel/serial.h"

#include "arch/x86/acpi_tables.h"
#include "arch/x86/memory.h"
#include "arch/x86/uart.h"
#include "harness/options.h"
#include "kernel/xen_console.h"
#include "lib/format.h"

#define UART_REGISTERS 8

/* There is room for COM1, COM2 and the firmware's console. */
static struct uart ports[3];
static unsigned port_count;
static bool has_xen_console;

static bool is_console(const struct spcr_info *console, uint16_t port)
{
	return console->registers.space == ACPI_SPACE_IO && console->registers.address == port;
}

/* A BMC listens at the firmware's rate, and at no other. */
static void add_port(struct uart uart, const struct spcr_info *console)
{
	unsigned baud = is_console(console, uart.port) ? console->baud : UART_DEFAULT_BAUD;

	/* The clock of a memory-mapped UART is unknown, so firmware's divisor stays. */
	uart_open(&uart, uart.registers ? 0 : baud);
	ports[port_count++] = uart;
}

static void add_if_present(struct uart uart, const struct spcr_info *console)
{
	if (uart_probe(&uart))
		add_port(uart, console);
}

static void open_usual_ports(const struct spcr_info *console)
{
	uint64_t address = console->registers.address;

	add_if_present((struct uart){.port = UART_COM1}, console);
	add_if_present((struct uart){.port = UART_COM2}, console);
	if (!address || is_console(console, UART_COM1) || is_console(console, UART_COM2))
		return;
	if (console->registers.space == ACPI_SPACE_IO) {
		add_if_present((struct uart){.port = (uint16_t)address}, console);
		return;
	}
	struct uart mapped = {
		.registers = mmio_map(address, (size_t)UART_REGISTERS * console->stride),
		.stride = console->stride,
		.access_bytes = console->access_bytes,
	};

	if (mapped.registers)
		add_if_present(mapped, console);
}

const char *serial_open(unsigned choice)
{
	static char problem[64];
	struct spcr_info console = spcr_parse(acpi_bytes(acpi_table("SPCR")));
	struct uart named = {.port = (uint16_t)choice};

	if (choice == SERIAL_OFF)
		return NULL;
	if (choice != SERIAL_AUTO && uart_answers(&named)) {
		add_port(named, &console);
		return NULL;
	}
	open_usual_ports(&console);
	has_xen_console = !port_count && xen_console_open();
	if (choice == SERIAL_AUTO)
		return NULL;
	format(problem, sizeof(problem), "bad option serial=%s: there is no UART at port 0x%x",
	       option_text("serial"), choice);
	return problem;
}

bool serial_is_open(void)
{
	return port_count || has_xen_console;
}

/* The ports take turns, which keeps every FIFO busy, so two take no longer than one. */
static void write_to_all(const char *text)
{
	for (; *text; text++) {
		xen_console_put(*text);
		for (unsigned i = 0; i < port_count; i++)
			uart_put(&ports[i], *text);
	}
}

void serial_write_line(const char *line)
{
	write_to_all(line);
	write_to_all("\r\n");
}

void serial_drain(void)
{
	xen_console_drain();
	for (unsigned i = 0; i < port_count; i++)
		uart_drain(&ports[i]);
}
