/* Finding ACPI's tables. */
#pragma once

#include "lib/bytes.h"
#include "lib/types.h"

struct acpi_header {
	char signature[4];
	uint32_t length; /* This covers the whole table. */
	uint8_t revision;
	uint8_t checksum;
	char oem_id[6];
	char oem_table_id[8];
	uint32_t oem_revision;
	uint32_t creator_id;
	uint32_t creator_revision;
} PACKED;

/* A Generic Address Structure. Address 0 means that there is no such register. */
struct acpi_address {
	uint8_t space;
	uint8_t bit_width;
	uint8_t bit_offset;
	uint8_t access_size; /* 1 for bytes, 2 for words, 3 for double words; 0 if not given */
	uint64_t address;
} PACKED;

#define ACPI_SPACE_MEMORY 0
#define ACPI_SPACE_IO	  1

/* Returns a table's bytes, or no bytes for NULL. */
static inline struct bytes acpi_bytes(const struct acpi_header *table)
{
	return (struct bytes){table, table ? table->length : 0};
}

/*
 * The first table with this signature, or NULL. All `length` bytes are mapped, and they cover at
 * least the header. A table with a wrong checksum is returned only if there is no other: firmware
 * ships such tables, and Linux uses them.
 */
const struct acpi_header *acpi_table(const char *signature);

/* Like acpi_table(), for signatures that repeat. `nth` counts from 0. */
const struct acpi_header *acpi_nth_table(const char *signature, unsigned nth);

/* Returns a table that another one points to, mapped as by acpi_table(), with any checksum. */
const struct acpi_header *acpi_table_at(uint64_t physical, const char *signature);

/* Start-up: takes the RSDP, of which `bytes` may be read. False if it is not valid. */
bool acpi_init(const void *rsdp, size_t bytes);
