/* What entry.S calls, in long mode and relocated. */
#pragma once

#include "boot/uefi.h"
#include "lib/types.h"

NORETURN void multiboot2_main(uint32_t information);
NORETURN void pvh_main(uint32_t start_info);
NORETURN void uefi_main(efi_handle image, struct efi_system_table *system);
