#include "boot/multiboot2.c"
#include "boot/tables.c"
#include "lib/ranges.c"
#include "physical.h"

static uint8_t information[512];
static size_t information_size;

void cpu_init(unsigned index)
{
	(void)index;
}

void kernel_main(struct boot_info *boot)
{
	exit(!boot);
}

static void add_tag(uint32_t type, const void *body, uint32_t size)
{
	memcpy(information + information_size, (uint32_t[]){type, size + 8}, 8);
	memcpy(information + information_size + 8, body, size);
	information_size += ALIGN_UP(size + 8, 8);
}

static struct bytes build(void)
{
	static const uint64_t map[][3] = {
		{0x100000, 0x1000, 2},
		{0, 0x9f000, 1},
		{0x100000, 0x700000, 1},
		{4 * GIB, GIB, 1},
	};
	uint8_t body[128] = {24};

	physical_reset();
	information_size = 8;
	add_tag(1, "smp=2", 6);
	add_tag(77, "unknown", 3);
	add_tag(3, (uint32_t[]){0x8000, 0x8008, 0}, 9);
	memcpy(body + 8, map, sizeof(map));
	add_tag(6, body, 8 + sizeof(map));
	add_tag(8, (uint32_t[]){0, 0x40, 4096, 1000, 768, 32 | 1 << 8, 0x08080810, 0x0800}, 30);
	add_tag(15, (char[36]){"new"}, 36);
	add_tag(14, (char[20]){"old"}, 20);
	add_tag(12, (uint64_t[]){5 * GIB}, 8);
	add_tag(0, "", 0);

	struct efi_configuration_table smbios = {EFI_SMBIOS3_TABLE_GUID, 7 * GIB};

	physical_add(0x8000, "end=exit", 8);
	physical_add(5 * GIB, (uint64_t[15]){[13] = 1, [14] = 6 * GIB}, 120);
	physical_add(6 * GIB, &smbios, sizeof(smbios));
	physical_add(7 * GIB, (char[64]){"_SM3_"}, 64);
	return (struct bytes){physical_add(0x9000, information, information_size),
			      information_size};
}

static void test_every_tag(void)
{
	struct boot_info boot;
	struct range anywhere = {1, UINT64_MAX};

	read_information(&boot, build());
	EXPECT_TEXT(boot.firmware, "uefi");
	EXPECT(boot.command_line.size == 5 && boot.config_file.size == 8);
	EXPECT(boot.rsdp.size == 36 && boot.smbios.size == 64);
	EXPECT(boot.display.kind == DISPLAY_PIXELS && boot.display.address == 0x4000000000);
	EXPECT(boot.display.width == 1000 && boot.display.pitch == 4096);
	EXPECT(boot.display.red.shift == 16 && boot.display.blue.width == 8);
	EXPECT_EQ(ranges_take(&boot.free_ram, MIB, 4096, anywhere), 0x101000);
	EXPECT_EQ(ranges_take(&boot.free_ram, GIB, 4096, anywhere), 4 * GIB);
	EXPECT_EQ(ranges_take(&boot.free_ram, 8 * MIB, 4096, anywhere), 0);
}

static void test_damage(uint64_t seed)
{
	struct bytes whole = build();
	struct boot_info boot;

	physical_damage(&seed);
	read_information(&boot, bytes_slice(whole, 0, seed % 2 ? SIZE_MAX : seed % whole.size));

	/* Whatever it hands on can be read to its end. */
	struct bytes results[] = {boot.command_line, boot.config_file, boot.rsdp, boot.smbios};
	uint8_t copy[sizeof(information)];

	for (size_t i = 0; i < ARRAY_SIZE(results); i++)
		bytes_read(results[i], 0, copy, sizeof(copy));
	for (unsigned i = 0; i < boot.free_ram.count; i++)
		EXPECT(boot.free_ram.items[i].start < boot.free_ram.items[i].end);
}

int main(void)
{
	test_every_tag();
	for (uint64_t seed = 0; seed < 50000; seed++)
		test_damage(seed);
	physical_reset();
}
