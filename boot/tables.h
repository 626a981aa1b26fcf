/* Finding ACPI's and SMBIOS's entry points. Both keep what the loader has already given. */
#pragma once

#include "kernel/boot_info.h"

/* The bytes at a physical address, mapped; none if that is impossible. */
struct bytes physical_bytes(uint64_t address, size_t size);

void find_bios_tables(struct boot_info *boot);
/* This works after ExitBootServices too. */
void find_uefi_tables(struct boot_info *boot, uint64_t system_table);
