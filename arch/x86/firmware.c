#include "arch/x86/firmware.h"

#include "arch/x86/apic_setup.h"
#include "arch/x86/descriptors.h"
#include "arch/x86/guard.h"
#include "arch/x86/interrupts.h"
#include "arch/x86/pic.h"
#include "arch/x86/switch.h"

#define FIRMWARE_STACK_SIZE (128 * KIB) /* UEFI specification, "x64 Platforms" */

/* TR is not saved, because it cannot be cleared. Firmware runs with our TSS, which stays mapped. */
static struct {
	uint64_t cr0, cr3, cr4;
	struct table_pointer gdtr, idtr;
	uint16_t cs, ss, ds;
	uint16_t pic_masks;
} saved;

static char firmware_stack[FIRMWARE_STACK_SIZE] ALIGNED(16);

void firmware_suspend(void)
{
	irq_disable();
	saved.cr0 = cr0_read();
	saved.cr3 = cr3_read();
	saved.cr4 = cr4_read();
	__asm__ volatile("sgdt %0; sidt %1" : "=m"(saved.gdtr), "=m"(saved.idtr));
	__asm__ volatile("mov %%cs, %0; mov %%ss, %1; mov %%ds, %2"
			 : "=m"(saved.cs), "=m"(saved.ss), "=m"(saved.ds));
	saved.pic_masks = pic_mask_all();
}

static void firmware_resume(void)
{
	/* Only firmware's page tables map its GDT, and its SMEP would refuse the kernel's. */
	cr3_write(saved.cr3);
	__asm__ volatile("lgdt %0" : : "m"(saved.gdtr) : "memory");
	load_segments(saved.cs, saved.ss, saved.ds);
	__asm__ volatile("lidt %0" : : "m"(saved.idtr) : "memory");
	cr0_write(saved.cr0);
	cr4_write(saved.cr4);
	pic_set_masks(saved.pic_masks);
	irq_enable();
}

void firmware_call(void (*function)(void *), void *argument)
{
	bool interrupts = irq_save();
	uint64_t cr4 = cr4_read();

	apic_lend();
	firmware_resume();
	call_on_stack(function, argument, firmware_stack + sizeof(firmware_stack));
	firmware_suspend();
	cpu_reload(0);
	cr4_write(cr4);
	apic_reclaim();
	guard_rearm();
	irq_restore(interrupts);
}
