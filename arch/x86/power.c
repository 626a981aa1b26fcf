#include "arch/x86/power.h"

#include "arch/x86/acpi_tables.h"
#include "arch/x86/cpu.h"
#include "arch/x86/descriptors.h"
#include "arch/x86/io.h"
#include "arch/x86/memory.h"
#include "arch/x86/time.h"

#define PM1_SCI_EN	    BIT(0)
#define PM1_SLP_TYP_SHIFT   10
#define PM1_SLP_EN	    BIT(13)
#define SLEEP_SLP_TYP_SHIFT 2 /* the sleep control register of hardware-reduced ACPI */
#define SLEEP_SLP_EN	    BIT(5)
#define SLP_TYP_MASK	    7U

#define RESET_CONTROL	   0xcf9
#define RESET_SYSTEM	   0x02
#define RESET_CPU	   0x04
#define KEYBOARD_COMMAND   0x64
#define KEYBOARD_RESET_CPU 0xfe

#define QEMU_DEBUG_EXIT 0xf4
#define BOCHS_SHUTDOWN	0x8900

#define ACPI_MODE_LIMIT_US 3000000
#define POWER_OFF_WAIT_US  3000000
#define RESET_SETTLE_US	   50
#define RESET_WAIT_US	   500000

static uint16_t read_word(struct acpi_address reg)
{
	if (reg.space == ACPI_SPACE_IO)
		return inw((uint16_t)reg.address);

	volatile uint16_t *mapped = mmio_map(reg.address, sizeof(*mapped));

	return mapped ? *mapped : 0;
}

static void write_word(struct acpi_address reg, uint16_t value)
{
	volatile uint16_t *mapped;

	if (reg.space == ACPI_SPACE_IO)
		outw((uint16_t)reg.address, value);
	else if ((mapped = mmio_map(reg.address, sizeof(*mapped))))
		*mapped = value;
}

static void write_byte(struct acpi_address reg, uint8_t value)
{
	volatile uint8_t *mapped;

	if (reg.space == ACPI_SPACE_IO)
		outb((uint16_t)reg.address, value);
	else if ((mapped = mmio_map(reg.address, sizeof(*mapped))))
		*mapped = value;
}

static bool find_sleep_types(const struct fadt_info *fadt, uint8_t types[2])
{
	const struct acpi_header *table = acpi_table_at(fadt->dsdt, "DSDT");

	for (unsigned nth = 0; table; table = acpi_nth_table("SSDT", nth++))
		if (aml_find_s5(acpi_bytes(table), types))
			return true;
	return false;
}

static void enter_acpi_mode(const struct fadt_info *fadt)
{
	if (!fadt->smi_command_port || !fadt->acpi_enable ||
	    read_word(fadt->pm1a_control) & PM1_SCI_EN)
		return;
	uint64_t deadline = deadline_in_us(ACPI_MODE_LIMIT_US);

	outb(fadt->smi_command_port, fadt->acpi_enable);
	while (!(read_word(fadt->pm1a_control) & PM1_SCI_EN) && !deadline_passed(deadline))
		cpu_pause();
}

static void write_pm1_sleep(struct acpi_address control, unsigned type, uint16_t enable)
{
	if (!control.address)
		return;
	uint16_t kept = read_word(control) & ~(SLP_TYP_MASK << PM1_SLP_TYP_SHIFT | PM1_SLP_EN);

	write_word(control, kept | (type & SLP_TYP_MASK) << PM1_SLP_TYP_SHIFT | enable);
}

void power_off(void)
{
	struct fadt_info fadt = fadt_parse(acpi_bytes(acpi_table("FACP")));
	uint8_t types[2];

	if (!find_sleep_types(&fadt, types))
		return;
	if (fadt.sleep_control.address) {
		write_byte(fadt.sleep_control,
			   (types[0] & SLP_TYP_MASK) << SLEEP_SLP_TYP_SHIFT | SLEEP_SLP_EN);
	} else if (fadt.pm1a_control.address) {
		enter_acpi_mode(&fadt);
		/* Some chipsets miss a type that comes in the same write as SLP_EN. */
		write_pm1_sleep(fadt.pm1a_control, types[0], 0);
		write_pm1_sleep(fadt.pm1b_control, types[1], 0);
		write_pm1_sleep(fadt.pm1a_control, types[0], PM1_SLP_EN);
		write_pm1_sleep(fadt.pm1b_control, types[1], PM1_SLP_EN);
	}
	delay_us(POWER_OFF_WAIT_US);
}

void power_reboot(void)
{
	struct fadt_info fadt = fadt_parse(acpi_bytes(acpi_table("FACP")));
	struct table_pointer no_idt = {0};

	if (fadt.reset.address) {
		write_byte(fadt.reset, fadt.reset_value);
		delay_us(RESET_WAIT_US);
	}
	/*
	 * The other bits are kept, since firmware chose in one whether a reset also cycles the
	 * power.
	 */
	uint8_t control = (inb(RESET_CONTROL) & ~RESET_CPU) | RESET_SYSTEM;

	outb(RESET_CONTROL, control);
	delay_us(RESET_SETTLE_US);
	outb(RESET_CONTROL, control | RESET_CPU);
	delay_us(RESET_WAIT_US);
	outb(KEYBOARD_COMMAND, KEYBOARD_RESET_CPU);
	delay_us(RESET_WAIT_US);
	/* The last resort is a triple fault. */
	__asm__ volatile("lidt %0; int3" : : "m"(no_idt));
}

void power_exit_emulator(void)
{
	outb(QEMU_DEBUG_EXIT, 0);
	for (const char *letter = "Shutdown"; *letter; letter++)
		outb(BOCHS_SHUTDOWN, (uint8_t)*letter);
}
