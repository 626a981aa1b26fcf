#include "boot/tables.h"

#include "arch/x86/memory.h"
#include "boot/uefi.h"

#define BIOS_RSDP_AREA	 0xe0000
#define BIOS_SMBIOS_AREA 0xf0000
#define BIOS_AREA_END	 0x100000
#define PARAGRAPH	 16

/* The room for an entry point of any kind, and the bytes that each kind's checksum covers. */
#define ENTRY_POINT_SIZE 64
#define RSDP_SUMMED	 20
#define SMBIOS2_SUMMED	 31
#define SMBIOS3_SUMMED	 24

#define MAX_CONFIGURATION_TABLES 1024

struct bytes physical_bytes(uint64_t address, size_t size)
{
	const void *data = memory_map(address, size);

	return (struct bytes){data, data ? size : 0};
}

/* The checksum tells a real entry point from a stray copy of its anchor in the BIOS. */
static void scan(struct bytes *found, uint64_t from, const char *anchor, size_t summed)
{
	if (found->size)
		return;
	struct bytes area = physical_bytes(from, BIOS_AREA_END - from);

	for (size_t at = 0; at + summed <= area.size; at += PARAGRAPH) {
		const char *here = (const char *)area.data + at;

		if (*here == *anchor && memcmp(here, anchor, strlen(anchor)) == 0 &&
		    bytes_sum_to_zero(here, summed)) {
			*found = bytes_slice(area, at, ENTRY_POINT_SIZE);
			return;
		}
	}
}

void find_bios_tables(struct boot_info *boot)
{
	scan(&boot->rsdp, BIOS_RSDP_AREA, "RSD PTR ", RSDP_SUMMED);
	scan(&boot->smbios, BIOS_SMBIOS_AREA, "_SM3_", SMBIOS3_SUMMED);
	scan(&boot->smbios, BIOS_SMBIOS_AREA, "_SM_", SMBIOS2_SUMMED);
}

static void look_up(struct bytes *found, struct bytes tables, struct efi_guid guid)
{
	struct efi_configuration_table table;

	for (size_t at = 0; !found->size && at < tables.size; at += sizeof(table)) {
		bytes_read(tables, at, &table, sizeof(table));
		if (memcmp(&table.guid, &guid, sizeof(guid)) == 0)
			*found = physical_bytes(table.address, ENTRY_POINT_SIZE);
	}
}

void find_uefi_tables(struct boot_info *boot, uint64_t system_table)
{
	struct efi_system_table system;

	bytes_read(physical_bytes(system_table, sizeof(system)), 0, &system, sizeof(system));
	size_t count = MIN(system.table_count, MAX_CONFIGURATION_TABLES);
	struct bytes tables =
		physical_bytes(system.tables, count * sizeof(struct efi_configuration_table));

	look_up(&boot->rsdp, tables, EFI_ACPI_20_TABLE_GUID);
	look_up(&boot->rsdp, tables, EFI_ACPI_10_TABLE_GUID);
	look_up(&boot->smbios, tables, EFI_SMBIOS3_TABLE_GUID);
	look_up(&boot->smbios, tables, EFI_SMBIOS_TABLE_GUID);
}
