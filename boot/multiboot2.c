/* Entry by the Multiboot2 specification, 2.0. On UEFI, boot services have ended by now. */
#include "arch/x86/cpu.h"
#include "boot/entry.h"
#include "boot/memory_map.h"
#include "boot/tables.h"

#define TAG_END		     0
#define TAG_COMMAND_LINE     1
#define TAG_MODULE	     3
#define TAG_MEMORY_MAP	     6
#define TAG_FRAMEBUFFER	     8
#define TAG_EFI32_TABLE	     11
#define TAG_EFI64_TABLE	     12
#define TAG_OLD_RSDP	     14
#define TAG_NEW_RSDP	     15
#define TAG_ALIGNMENT	     8
#define FIRST_TAG	     8 /* offset */
#define MEMORY_MAP_ENTRIES   8 /* offset in the tag's body */
#define FRAMEBUFFER_RGB	     1
#define FRAMEBUFFER_EGA_TEXT 2

struct tag_header {
	uint32_t type, size;
};

union tag_body {
	uint64_t system_table;
	uint32_t memory_entry_size;
	struct {
		uint32_t start, end;
	} module;
	struct {
		uint64_t address;
		uint32_t pitch, width, height;
		uint8_t bits_per_pixel, type;
		uint16_t reserved; /* the specification says one byte; GRUB and its header have two
				    */
		struct colour_field red, green, blue;
	} framebuffer;
};

static struct display read_display(const union tag_body *body)
{
	uint8_t type = body->framebuffer.type;

	if (type != FRAMEBUFFER_RGB && type != FRAMEBUFFER_EGA_TEXT)
		return (struct display){0};
	return (struct display){
		.kind = type == FRAMEBUFFER_RGB ? DISPLAY_PIXELS : DISPLAY_VGA_TEXT,
		.address = body->framebuffer.address,
		.width = body->framebuffer.width,
		.height = body->framebuffer.height,
		.pitch = body->framebuffer.pitch,
		.bits_per_pixel = body->framebuffer.bits_per_pixel,
		.red = body->framebuffer.red,
		.green = body->framebuffer.green,
		.blue = body->framebuffer.blue,
	};
}

static void read_tag(struct boot_info *boot, uint32_t type, struct bytes bytes)
{
	union tag_body body;

	bytes_read(bytes, 0, &body, sizeof(body));
	if (type == TAG_COMMAND_LINE && bytes.size) {
		boot->command_line = bytes_slice(bytes, 0, strnlen(bytes.data, bytes.size));
	} else if (type == TAG_MODULE && !boot->config_file.size &&
		   body.module.end > body.module.start) {
		boot->config_file =
			physical_bytes(body.module.start, body.module.end - body.module.start);
		if (!boot->config_file.size)
			boot->problem = "pmuprobe.cfg was loaded where it cannot be read";
	} else if (type == TAG_MEMORY_MAP) {
		read_memory_map(&boot->free_ram, bytes_slice(bytes, MEMORY_MAP_ENTRIES, SIZE_MAX),
				body.memory_entry_size);
	} else if (type == TAG_FRAMEBUFFER) {
		boot->display = read_display(&body);
	} else if (type == TAG_EFI32_TABLE) {
		boot->firmware = "uefi";
	} else if (type == TAG_EFI64_TABLE) {
		boot->firmware = "uefi";
		find_uefi_tables(boot, body.system_table);
	} else if (type == TAG_NEW_RSDP || (type == TAG_OLD_RSDP && !boot->rsdp.size)) {
		boot->rsdp = bytes;
	}
}

static void read_information(struct boot_info *boot, struct bytes information)
{
	struct tag_header tag;

	*boot = (struct boot_info){.firmware = "bios", .loader = "multiboot2"};
	for (size_t at = FIRST_TAG;; at += ALIGN_UP((size_t)tag.size, TAG_ALIGNMENT)) {
		bytes_read(information, at, &tag, sizeof(tag));
		if (tag.type == TAG_END || tag.size < sizeof(tag))
			break;
		read_tag(boot, tag.type,
			 bytes_slice(information, at + sizeof(tag), tag.size - sizeof(tag)));
	}
	if (strcmp(boot->firmware, "bios") == 0)
		find_bios_tables(boot);
}

void multiboot2_main(uint32_t information)
{
	static struct boot_info boot;
	uint32_t size;

	cpu_init(0);
	bytes_read(physical_bytes(information, sizeof(size)), 0, &size, sizeof(size));
	read_information(&boot, physical_bytes(information, size));
	kernel_main(&boot);
}
