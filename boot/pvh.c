/* Entry by Xen's PVH protocol, as QEMU's -kernel, Firecracker and Cloud Hypervisor use it. */
#include "arch/x86/cpu.h"
#include "boot/entry.h"
#include "boot/memory_map.h"
#include "boot/tables.h"
#include "harness/options.h"

#define RSDP_SIZE 36

struct hvm_start_info {
	uint32_t magic, version, flags, module_count;
	uint64_t modules, command_line, rsdp;
	/* The fields below exist from version 1 on. */
	uint64_t memory_map;
	uint32_t memory_entries, reserved;
};

struct hvm_module {
	uint64_t address, size;
};

/* One byte past the options' limit is enough for the parser to refuse it. */
static struct bytes physical_string(uint64_t address)
{
	struct bytes text = physical_bytes(address, OPTIONS_MAX_BYTES + 1);

	return text.size ? bytes_slice(text, 0, strnlen(text.data, text.size)) : text;
}

void pvh_main(uint32_t start_info)
{
	static struct boot_info boot = {.firmware = "bios", .loader = "pvh"};
	struct hvm_start_info info;
	struct hvm_module module;

	cpu_init(0);
	bytes_read(physical_bytes(start_info, sizeof(info)), 0, &info, sizeof(info));
	boot.command_line = physical_string(info.command_line);
	boot.rsdp = physical_bytes(info.rsdp, RSDP_SIZE);
	if (info.module_count) {
		bytes_read(physical_bytes(info.modules, sizeof(module)), 0, &module,
			   sizeof(module));
		boot.config_file =
			physical_bytes(module.address, MIN(module.size, OPTIONS_MAX_BYTES + 1));
	}
	if (info.version >= 1) {
		size_t entry_size = sizeof(struct e820_entry);

		read_memory_map(&boot.free_ram,
				physical_bytes(info.memory_map, info.memory_entries * entry_size),
				entry_size);
	}
	find_bios_tables(&boot);
	kernel_main(&boot);
}
