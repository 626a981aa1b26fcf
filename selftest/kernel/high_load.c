/* OVMF loads programs below 4 GiB and other firmware may not, so this one moves itself up. */
#include "arch/x86/image.h"
#include "arch/x86/memory.h"
#include "boot/entry.h"
#include "lib/string.h"

#define HIGH_ADDRESS	 (5 * GIB)
#define ALLOCATE_ADDRESS ((enum efi_allocation)2)
#define LOADER_CODE	 ((enum efi_memory_type)1)

__typeof__(uefi_main) __real_uefi_main, __wrap_uefi_main;
void EFIAPI uefi_entry(efi_handle image, struct efi_system_table *system);

void __wrap_uefi_main(efi_handle image, struct efi_system_table *system)
{
	size_t size = (uintptr_t)image_end - (uintptr_t)image_start;
	uint64_t address = HIGH_ADDRESS;

	if (system->boot->allocate_pages(ALLOCATE_ADDRESS, LOADER_CODE, size / PAGE_SIZE,
					 &address) == EFI_SUCCESS) {
		uintptr_t entry = (uintptr_t)uefi_entry - (uintptr_t)image_start + address;

		memcpy((void *)address, image_start, size);
		((__typeof__(&uefi_entry))entry)(image, system);
	}
	__real_uefi_main(image, system);
}
