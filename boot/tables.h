/* Finding ACPI's and SMBIOS's entry points. An entry point that the loader has given is kept. */
#pragma once

#include "kernel/boot_info.h"

/* The bytes at a physical address, mapped; none if that is impossible. */
struct bytes physical_bytes(uint64_t address, size_t size);

void find_bios_tables(struct boot_info *boot);
/* This works after ExitBootServices too. */
void find_uefi_tables(struct boot_info *boot, uint64_t system_table);
