/*
 * Entry as a UEFI application. Boot services are never ended, so that they can write the log to the
 * stick. The kernel never returns to firmware either, because it has taken the other CPUs away from
 * it.
 */
#include "arch/x86/cpu.h"
#include "arch/x86/firmware.h"
#include "arch/x86/memory.h"
#include "arch/x86/time.h"
#include "boot/entry.h"
#include "boot/tables.h"
#include "boot/uefi_volume.h"
#include "harness/options.h"
#include "lib/format.h"

/*
 * The most is enough for MAX_CPUS and the checks' buffers. Some RAM is left for firmware's file
 * system.
 */
#define MOST_RAM	  (256 * MIB)
#define LEAST_RAM	  (16 * MIB)
#define RAM_LEFT_OVER	  (8 * MIB)
#define REAL_MODE_RAM	  (2 * PAGE_SIZE)
#define REAL_MODE_RAM_END (640 * KIB)

#define STALL_US 5000

static struct efi_system_table *firmware;
static struct boot_info boot;

static void power_off(void)
{
	firmware->runtime->reset_system(EFI_RESET_SHUTDOWN, EFI_SUCCESS, 0, NULL);
}

static void reboot(void)
{
	firmware->runtime->reset_system(EFI_RESET_COLD, EFI_SUCCESS, 0, NULL);
}

static const struct firmware_services services = {
	.create_log = volume_create_log,
	.append_log = volume_append_log,
	.power_off = power_off,
	.reboot = reboot,
};

static bool claim_ram(size_t bytes, size_t left_over, uint64_t end)
{
	uint64_t address = end - 1;

	if (firmware->boot->allocate_pages(EFI_ALLOCATE_BELOW, EFI_LOADER_DATA,
					   (bytes + left_over) / PAGE_SIZE,
					   &address) != EFI_SUCCESS)
		return false;
	if (left_over)
		firmware->boot->free_pages(address + bytes, left_over / PAGE_SIZE);
	ranges_add(&boot.free_ram, address, bytes);
	return true;
}

/* Low memory comes first: some firmware cannot write to a disk from above 4 GiB. */
static void claim_all_ram(void)
{
	claim_ram(REAL_MODE_RAM, 0, REAL_MODE_RAM_END);
	for (size_t bytes = MOST_RAM; bytes >= LEAST_RAM; bytes /= 2)
		if (claim_ram(bytes, RAM_LEFT_OVER, 4 * GIB) ||
		    claim_ram(bytes, RAM_LEFT_OVER, UINT64_MAX))
			return;
}

/* GRUB passes the options alone, the shell puts the program first, and a boot entry may hold any
 * bytes. */
static struct bytes read_command_line(const struct efi_loaded_image *image)
{
	static char text[OPTIONS_MAX_BYTES + 2];
	size_t limit = image->options ? MIN(image->options_size / 2, sizeof(text) - 1) : 0;
	const char *start = text;

	if (!limit || !is_printable(image->options[0]))
		return (struct bytes){0};
	for (size_t i = 0; i < limit && image->options[i]; i++)
		text[i] = (char)MIN(image->options[i], UINT8_MAX);

	const char *space = strchr(text, ' ');
	const char *equals = strchr(text, '=');

	if (!equals)
		start = space ? space : "";
	else if (space && space < equals)
		start = space;
	return (struct bytes){start, strlen(start)};
}

static struct colour_field field_of(uint32_t mask)
{
	return (struct colour_field){(uint8_t)next_bit(mask, 0), (uint8_t)count_bits(mask)};
}

static struct display display_of(const struct efi_graphics_output *output)
{
	static const struct efi_pixel_masks fixed_masks[] = {
		[EFI_PIXEL_RGB] = {0x0000ff, 0x00ff00, 0xff0000, 0xff000000},
		[EFI_PIXEL_BGR] = {0xff0000, 0x00ff00, 0x0000ff, 0xff000000},
	};
	const struct efi_graphics_info *info = output->mode ? output->mode->info : NULL;

	if (!info || info->pixel_format > EFI_PIXEL_BIT_MASK || !output->mode->framebuffer)
		return (struct display){0};

	struct efi_pixel_masks masks = info->pixel_format == EFI_PIXEL_BIT_MASK
					       ? info->masks
					       : fixed_masks[info->pixel_format];
	unsigned bits =
		ALIGN_UP(count_bits(masks.red | masks.green | masks.blue | masks.reserved), 8);

	return (struct display){
		.kind = DISPLAY_PIXELS,
		.address = output->mode->framebuffer,
		.width = info->width,
		.height = info->height,
		.pitch = info->pixels_per_row * bits / 8,
		.bits_per_pixel = (uint8_t)bits,
		.red = field_of(masks.red),
		.green = field_of(masks.green),
		.blue = field_of(masks.blue),
	};
}

static bool find_protocol(efi_handle handle, struct efi_guid protocol, void *interface)
{
	return firmware->boot->handle_protocol(handle, &protocol, interface) == EFI_SUCCESS;
}

/*
 * With a BMC or two graphics cards, the owner watches the display that firmware uses as its
 * console. Some handles only forward to others, and have no framebuffer. A headless machine has no
 * display.
 */
static struct display find_display(void)
{
	struct display first = {0};
	efi_handle *handles;
	size_t count;

	if (firmware->boot->locate_handle_buffer(EFI_BY_PROTOCOL, &EFI_GRAPHICS_OUTPUT_GUID, NULL,
						 &count, &handles) != EFI_SUCCESS)
		return first;
	for (size_t i = 0; i < count; i++) {
		struct efi_graphics_output *output;
		void *unused;

		if (!find_protocol(handles[i], EFI_GRAPHICS_OUTPUT_GUID, &output))
			continue;

		struct display display = display_of(output);

		if (display.kind != DISPLAY_NONE &&
		    find_protocol(handles[i], EFI_CONSOLE_OUT_DEVICE_GUID, &unused))
			return display;
		if (first.kind == DISPLAY_NONE)
			first = display;
	}
	return first;
}

static uint64_t measure_tsc_khz(void)
{
	uint64_t start = tsc_read();

	firmware->boot->stall(STALL_US);
	return (tsc_read() - start) * 1000 / STALL_US;
}

static void read_options(efi_handle handle)
{
	static char problem[96];
	struct efi_loaded_image *image;

	if (!find_protocol(handle, EFI_LOADED_IMAGE_GUID, &image))
		return;
	boot.command_line = read_command_line(image);
	volume_open(firmware->boot, image->device);

	const char *why = volume_read_config(&boot.config_file);

	if (why) {
		format(problem, sizeof(problem), "cannot read pmuprobe.cfg: %s", why);
		boot.problem = problem;
	}
}

void uefi_main(efi_handle image, struct efi_system_table *system)
{
	firmware = system;
	boot = (struct boot_info){.firmware = "uefi", .loader = "uefi", .services = &services};

	/* Firmware's watchdog would reset the machine after five minutes. */
	firmware->boot->set_watchdog_timer(0, 0, 0, NULL);
	read_options(image);
	claim_all_ram();
	boot.display = find_display();
	boot.tsc_khz = measure_tsc_khz();

	firmware_suspend();
	cpu_init(0);
	find_uefi_tables(&boot, (uintptr_t)system);
	kernel_main(&boot);
}
