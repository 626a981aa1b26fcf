#include "tools/emulator/machine/devices/pc.h"

#include "tools/emulator/chips/ioapic.h"
#include "tools/emulator/chips/pic.h"
#include "tools/emulator/chips/pit.h"
#include "tools/emulator/chips/rtc.h"
#include "tools/emulator/chips/uart.h"
#include "tools/emulator/machine/devices/polling.h"
#include "tools/emulator/machine/devices/ports.h"
#include "tools/emulator/machine/exits.h"
#include "tools/emulator/machine/host.h"
#include "tools/emulator/machine/mailbox.h"
#include "tools/emulator/machine/scheduler.h"

#define PORT_KEYBOARD_DATA 0x60
#define PORT_POST_CODE	   0x80
#define PORT_FAST_A20	   0x92
#define PORT_VGA_STATUS	   0x3da
/* As with QEMU's pc-testdev, each IRQ line has a port from here on. */
#define PORT_TEST_LINES 0x2000

#define KEYBOARD_HAS_DATA BIT(0)
#define A20_IS_ON	  BIT(1)
#define VGA_RETRACE	  (BIT(0) | BIT(3))
#define MODE_EXTERNAL	  7
#define TIMER_PIN	  2
/* This many bytes a second come by interrupt, as at 115,200 baud. */
#define INPUT_HZ 11520

#define BASE_MEMORY (640 * KIB)

enum cmos_word {
	CMOS_BASE_KIB = 0x15,
	CMOS_EXTENDED_KIB = 0x17,
	CMOS_FOUND_KIB = 0x30,
	CMOS_ABOVE_16_MIB = 0x34, /* in units of 64 KiB */
};

enum line {
	LINE_PIT = 0,
	LINE_COM1 = 4,
	LINE_RTC = 8,
};

/* An event is `unheard` if no CPU has run since it came. Its repeats would wake no CPU either. */
static struct repeating {
	uint64_t due;
	bool unheard;
} timer, input = {NEVER, false};
static uint64_t rtc_due = NEVER;

bool is_pc;

static const struct vcpu *sender;
static bool input_has_ended;
static uint8_t pm1_enable[2], vga_status;

static uint64_t tsc_hz(void)
{
	return vcpus->type->spec.tsc_hz;
}

static uint64_t ticks_of(const struct vcpu *cpu, uint64_t hz)
{
	return rescaled(clock_of(cpu), tsc_hz(), hz);
}

static uint64_t clock_at(uint64_t ticks, uint64_t hz)
{
	return ticks == NEVER ? NEVER : rescaled(ticks, hz, tsc_hz()) + 1;
}

void ioapic_send(uint64_t entry)
{
	apic_send_from_device(entry, field(entry, REDIRECTION_DESTINATION), clock_of(sender));
}

/* The 8259s reach CPU 0 through LINT0, or directly while its APIC is off. */
static void connect_pic(const struct vcpu *cpu)
{
	uint32_t lint0 = vcpus->lapic.registers[LAPIC_LVT_LINT0];
	bool connected = !(vcpus->lapic.base & APIC_BASE_ENABLE) ||
			 (!(lint0 & LVT_MASKED) && field(lint0, LVT_MODE) == MODE_EXTERNAL);
	unsigned before = vcpus->external_vector;

	vcpus->external_vector = connected ? pic_vector() : 0;
	if (vcpus->external_vector && !before && cpu != vcpus)
		scheduler_wake(vcpus, clock_of(cpu));
}

static void set_line(const struct vcpu *cpu, unsigned line, bool is_high)
{
	sender = cpu;
	if (line < PIC_LINES)
		pic_set_line(line, is_high);
	ioapic_set_pin(line == LINE_PIT ? TIMER_PIN : line, is_high);
	connect_pic(cpu);
}

void pc_acknowledge(struct vcpu *cpu)
{
	pic_acknowledge();
	connect_pic(cpu);
}

static void plan_timer(const struct vcpu *cpu)
{
	timer.due = clock_at(pit_next_interrupt(ticks_of(cpu, PIT_HZ)), PIT_HZ);
}

static void follow_rtc(const struct vcpu *cpu)
{
	set_line(cpu, LINE_RTC, rtc_interrupts());
	rtc_due = clock_at(rtc_next_interrupt(), RTC_HZ);
}

static void follow_uart(const struct vcpu *cpu)
{
	set_line(cpu, LINE_COM1, uart_interrupts());
	if (!uart_awaits_byte() || input_has_ended)
		input.due = NEVER;
	else if (input.due == NEVER)
		input.due = clock_of(cpu) + tsc_hz() / INPUT_HZ;
}

/* Input is read only when the kernel wants a byte, so a file always gives the same run. */
static void fetch_input(void)
{
	static uint8_t byte;
	int64_t got = mailbox_transfer(REQUEST_READ, STREAM_INPUT, (uint64_t)&byte, 1);

	if (got > 0)
		uart_receive(byte);
	else if (got != NOTHING_TO_READ)
		input_has_ended = true;
}

static bool some_cpu_takes_interrupts(void)
{
	for_each_vcpu(cpu)
	{
		if (cpu->wakes_with_if_clear || (cpu->vmcb->rflags & RFLAGS_IF))
			return true;
	}
	return false;
}

static void expire_events(struct vcpu *cpu)
{
	if (timer.due <= clock_of(cpu)) {
		set_line(cpu, LINE_PIT, false);
		set_line(cpu, LINE_PIT, true);
		plan_timer(cpu);
		timer.unheard = true;
	}
	if (rtc_due <= clock_of(cpu)) {
		rtc_advance(ticks_of(cpu, RTC_HZ));
		follow_rtc(cpu);
	}
	if (input.due <= clock_of(cpu)) {
		fetch_input();
		input = (struct repeating){NEVER, !some_cpu_takes_interrupts()};
		follow_uart(cpu);
	}
}

uint64_t pc_due(const struct vcpu *cpu)
{
	if (cpu != vcpus)
		return NEVER;
	return least(rtc_due,
		     least(timer.unheard ? NEVER : timer.due, input.unheard ? NEVER : input.due));
}

void pc_tend(struct vcpu *cpu)
{
	sender = cpu;
	if (cpu == vcpus) {
		expire_events(cpu);
		connect_pic(cpu);
	}
	if (cpu->state != VCPU_RUNS) {
		/* The guest may sleep for ever, waiting for input. */
		journal_listen(cpu);
		return;
	}
	timer.unheard = input.unheard = false;
	if (vcpus->state != VCPU_RUNS && pc_due(vcpus) != NEVER)
		scheduler_wake(vcpus, pc_due(vcpus));
}

static void write_cmos_word(uint8_t index, uint64_t value)
{
	for (unsigned i = 0; i < 2; i++) {
		rtc_write(PORT_RTC_INDEX, index + i);
		rtc_write(PORT_RTC_DATA, least(value, UINT16_MAX) >> 8 * i);
	}
}

/* A BIOS leaves the size of RAM in the CMOS, and CPU 0's APIC on, in virtual wire mode. */
void pc_start(void)
{
	is_pc = true;
	vcpus->lapic.registers[LAPIC_SVR] |= SVR_ENABLE;
	vcpus->lapic.registers[LAPIC_LVT_LINT0] = with_field(0, LVT_MODE, MODE_EXTERNAL);
	plan_timer(vcpus);
	write_cmos_word(CMOS_BASE_KIB, BASE_MEMORY / KIB);
	write_cmos_word(CMOS_EXTENDED_KIB, (config->ram_size - MIB) / KIB);
	write_cmos_word(CMOS_FOUND_KIB, (config->ram_size - MIB) / KIB);
	write_cmos_word(CMOS_ABOVE_16_MIB, (config->ram_size - 16 * MIB) / (64 * KIB));
}

static uint8_t read_pit(struct vcpu *cpu, uint16_t port)
{
	uint64_t now = ticks_of(cpu, PIT_HZ);

	polling_read_timer(cpu, port,
			   port == PORT_NMI_STATUS ? clock_at(pit_next_status(now), PIT_HZ)
						   : ALWAYS_CHANGING);
	return pit_read(port, now);
}

static void write_pit(const struct vcpu *cpu, uint16_t port, uint8_t value)
{
	uint64_t now = ticks_of(cpu, PIT_HZ), before = pit_next_interrupt(now);

	pit_write(port, value, now);
	if (pit_next_interrupt(now) != before)
		plan_timer(cpu);
}

static uint8_t read_rtc(struct vcpu *cpu, uint16_t port)
{
	rtc_advance(ticks_of(cpu, RTC_HZ));

	uint8_t value = rtc_read(port);

	follow_rtc(cpu);
	polling_read_timer(cpu, PORT_RTC_DATA, clock_at(rtc_next_change(), RTC_HZ));
	return value;
}

static uint8_t read_uart(struct vcpu *cpu, uint16_t port)
{
	if (port == PORT_COM1 + UART_LINE_STATUS && uart_is_polled() && !input_has_ended)
		fetch_input();

	uint8_t value = uart_read(port - PORT_COM1);

	follow_uart(cpu);
	if (port == PORT_COM1 + UART_LINE_STATUS && input_has_ended)
		polling_read_in_vain(cpu, port, false);
	else
		polling_read_device(cpu);
	return value;
}

/* QEMU's UART carries the output, and is busy for as long as the host does not read. */
static void write_uart(struct vcpu *cpu, uint16_t port, uint8_t value)
{
	if (uart_write(port - PORT_COM1, value)) {
		while (!(host_in8(PORT_COM1 + UART_LINE_STATUS) & LINE_CAN_SEND))
			continue;
		host_out8(PORT_COM1, value);
		polling_forget(cpu);
		set_line(cpu, LINE_COM1, false);
	}
	follow_uart(cpu);
}

/* The keyboard controller is QEMU's. It answers commands at once, and no key is ever pressed. */
static uint8_t read_keyboard(struct vcpu *cpu, uint16_t port)
{
	uint8_t value = host_in8(port);

	if (port == PORT_KEYBOARD_DATA || !(value & KEYBOARD_HAS_DATA))
		polling_read_in_vain(cpu, port, false);
	return value;
}

bool pc_read(struct vcpu *cpu, uint16_t port, uint8_t *value)
{
	switch (port) {
	case PORT_PIT ... PORT_PIT_CONTROL:
	case PORT_NMI_STATUS:
		*value = read_pit(cpu, port);
		return true;
	case PORT_RTC_INDEX ... PORT_RTC_DATA:
		*value = read_rtc(cpu, port);
		return true;
	case PORT_COM1 ... PORT_COM1 + UART_PORTS - 1:
		*value = read_uart(cpu, port);
		return true;
	case PORT_KEYBOARD_DATA:
	case PORT_KEYBOARD_COMMAND:
		*value = read_keyboard(cpu, port);
		return true;
	case PORT_POST_CODE: /* Kernels read it as a delay. */
		*value = UINT8_MAX;
		return true;
	case PORT_PIC_MASTER ... PORT_PIC_MASTER + 1:
	case PORT_PIC_SLAVE ... PORT_PIC_SLAVE + 1:
	case PORT_PIC_LEVELS ... PORT_PIC_LEVELS + 1:
		*value = pic_read(port);
		break;
	case PORT_FAST_A20:
		*value = A20_IS_ON;
		break;
	case PORT_VGA_STATUS:
		*value = vga_status ^= VGA_RETRACE;
		break;
	case PORT_PM1_EVENTS ... PORT_PM1_EVENTS + 3: /* No status bit is ever set. */
		*value = port < PORT_PM1_EVENTS + 2 ? 0 : pm1_enable[port % 2];
		break;
	default:
		return false;
	}
	polling_read_device(cpu);
	return true;
}

void pc_write(struct vcpu *cpu, uint16_t port, uint8_t value)
{
	switch (port) {
	case PORT_PIT ... PORT_PIT_CONTROL:
	case PORT_NMI_STATUS:
		write_pit(cpu, port, value);
		break;
	case PORT_RTC_INDEX ... PORT_RTC_DATA:
		rtc_advance(ticks_of(cpu, RTC_HZ));
		rtc_write(port, value);
		follow_rtc(cpu);
		break;
	case PORT_COM1 ... PORT_COM1 + UART_PORTS - 1:
		write_uart(cpu, port, value);
		break;
	case PORT_KEYBOARD_DATA:
	case PORT_KEYBOARD_COMMAND:
		host_out8(port, value);
		break;
	case PORT_PIC_MASTER ... PORT_PIC_MASTER + 1:
	case PORT_PIC_SLAVE ... PORT_PIC_SLAVE + 1:
	case PORT_PIC_LEVELS ... PORT_PIC_LEVELS + 1:
		pic_write(port, value);
		connect_pic(cpu);
		break;
	case PORT_PM1_EVENTS + 2 ... PORT_PM1_EVENTS + 3:
		pm1_enable[port % 2] = value;
		break;
	case PORT_TEST_LINES ... PORT_TEST_LINES + IOAPIC_PINS - 1:
		set_line(cpu, port - PORT_TEST_LINES, value);
		break;
	default:
		break;
	}
}
