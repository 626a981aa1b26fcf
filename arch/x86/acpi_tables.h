/* What the kernel needs from ACPI's tables. Each parser takes any bytes, even none. */
#pragma once

#include "arch/x86/acpi.h"

/* Stores the APIC IDs of the enabled CPUs, each once, in the MADT's order. Returns how many. */
unsigned madt_parse(struct bytes table, uint32_t *apic_ids, unsigned capacity);

/* Each register is in memory or I/O space, or has address 0. */
struct fadt_info {
	struct acpi_address pm_timer, pm1a_control, pm1b_control, sleep_control, reset;
	uint8_t reset_value;
	uint16_t smi_command_port;
	uint8_t acpi_enable;
	uint64_t dsdt;
};

struct fadt_info fadt_parse(struct bytes table);

/* The firmware's console, if it is a 16550 or like one; otherwise its address is 0. */
struct spcr_info {
	struct acpi_address registers;
	unsigned access_bytes; /* 1, 2 or 4 */
	unsigned stride;
	unsigned baud; /* 0: leave it as it is */
};

struct spcr_info spcr_parse(struct bytes table);

/* Returns 0 if there is no HPET. */
uint64_t hpet_address(struct bytes table);

/* Finds SLP_TYPa and SLP_TYPb for soft-off in a DSDT or SSDT, if they are plain constants. */
bool aml_find_s5(struct bytes table, uint8_t sleep_types[2]);
