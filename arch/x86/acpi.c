#include "arch/x86/acpi.h"

#include "arch/x86/memory.h"

#define RSDP_SIGNATURE "RSD PTR "
#define MAX_TABLE_SIZE (16 * MIB)

struct rsdp {
	char signature[8];
	uint8_t checksum;
	char oem_id[6];
	uint8_t revision;
	uint32_t rsdt;
	/* The fields below exist from revision 2 on. */
	uint32_t length;
	uint64_t xsdt;
	uint8_t extended_checksum;
	uint8_t reserved[3];
} PACKED;

static struct bytes root_table;
static size_t root_entry_size;

const struct acpi_header *acpi_table_at(uint64_t physical, const char *signature)
{
	const struct acpi_header *table = memory_map(physical, sizeof(*table));

	if (!table || memcmp(table->signature, signature, sizeof(table->signature)) != 0 ||
	    table->length < sizeof(*table) || table->length > MAX_TABLE_SIZE)
		return NULL;
	return memory_map(physical, table->length);
}

const struct acpi_header *acpi_nth_table(const char *signature, unsigned nth)
{
	for (size_t at = sizeof(struct acpi_header); at + root_entry_size <= root_table.size;
	     at += root_entry_size) {
		uint64_t address = 0;

		bytes_read(root_table, at, &address, root_entry_size);
		const struct acpi_header *table = acpi_table_at(address, signature);

		if (table && nth-- == 0)
			return table;
	}
	return NULL;
}

const struct acpi_header *acpi_table(const char *signature)
{
	const struct acpi_header *table;

	for (unsigned nth = 0; (table = acpi_nth_table(signature, nth)); nth++)
		if (bytes_sum_to_zero(table, table->length))
			return table;
	return acpi_nth_table(signature, 0);
}

bool acpi_init(const void *rsdp, size_t bytes)
{
	struct rsdp found;

	root_table = (struct bytes){0};
	bytes_read((struct bytes){rsdp, bytes}, 0, &found, sizeof(found));
	if (memcmp(found.signature, RSDP_SIGNATURE, sizeof(found.signature)) != 0 ||
	    !bytes_sum_to_zero(&found, offsetof(struct rsdp, length)))
		return false;
	if (found.revision >= 2 && bytes_sum_to_zero(&found, sizeof(found))) {
		root_table = acpi_bytes(acpi_table_at(found.xsdt, "XSDT"));
		root_entry_size = sizeof(found.xsdt);
	}
	if (!root_table.size) {
		root_table = acpi_bytes(acpi_table_at(found.rsdt, "RSDT"));
		root_entry_size = sizeof(found.rsdt);
	}
	return root_table.size;
}
