#include "arch/x86/acpi_tables.h"

#define MADT_ENTRIES	  44 /* offset */
#define MADT_LOCAL_APIC	  0
#define MADT_LOCAL_X2APIC 9
#define MADT_ENABLED	  BIT(0)

#define FADT_RESET_REG_SUP   BIT(10)
#define FADT_HW_REDUCED_ACPI BIT(20)

#define SPCR_16550	    0x00
#define SPCR_16450	    0x01
#define SPCR_16550_WITH_GAS 0x12

#define HPET_BASE_ADDRESS 40 /* offset */

#define AML_ZERO_OP	 0x00
#define AML_ONE_OP	 0x01
#define AML_NAME_OP	 0x08
#define AML_BYTE_PREFIX	 0x0a
#define AML_WORD_PREFIX	 0x0b
#define AML_DWORD_PREFIX 0x0c
#define AML_PACKAGE_OP	 0x12
#define AML_ROOT_CHAR	 '\\'

struct madt_entry {
	uint8_t type, length;
	union {
		struct {
			uint8_t uid, id;
			uint32_t flags;
		} PACKED apic;
		struct {
			uint16_t reserved;
			uint32_t id, flags;
		} PACKED x2apic;
	};
} PACKED;

struct fadt {
	struct acpi_header header;
	uint32_t firmware_ctrl, dsdt;
	uint8_t unused0[4];
	uint32_t smi_cmd;
	uint8_t acpi_enable, unused1[11];
	uint32_t pm1a_cnt_blk, pm1b_cnt_blk, pm2_cnt_blk, pm_tmr_blk;
	uint8_t unused2[32];
	uint32_t flags;
	struct acpi_address reset_reg;
	uint8_t reset_value, unused3[11];
	uint64_t x_dsdt;
	struct acpi_address x_pm1_evt_blk[2], x_pm1a_cnt_blk, x_pm1b_cnt_blk, x_pm2_cnt_blk;
	struct acpi_address x_pm_tmr_blk, x_gpe_blk[2], sleep_control_reg;
} PACKED;
_Static_assert(offsetof(struct fadt, flags) == 112 && sizeof(struct fadt) == 256, "ACPI 5.2.9");

struct spcr {
	struct acpi_header header;
	uint8_t interface_type, reserved[3];
	struct acpi_address base;
	uint8_t interrupt[6];
	uint8_t baud_rate;
} PACKED;

/*
 * Returns an entry's APIC ID, or UINT32_MAX if it is not a usable CPU. Both kinds of entry mark an
 * empty slot with an ID of all ones.
 */
static uint32_t madt_cpu(const struct madt_entry *entry)
{
	if (entry->type == MADT_LOCAL_APIC && entry->apic.flags & MADT_ENABLED &&
	    entry->apic.id != UINT8_MAX)
		return entry->apic.id;
	if (entry->type == MADT_LOCAL_X2APIC && entry->x2apic.flags & MADT_ENABLED)
		return entry->x2apic.id;
	return UINT32_MAX;
}

unsigned madt_parse(struct bytes table, uint32_t *apic_ids, unsigned capacity)
{
	struct madt_entry entry;
	unsigned count = 0;

	for (size_t at = MADT_ENTRIES; count < capacity; at += entry.length) {
		bytes_read(table, at, &entry, offsetof(struct madt_entry, apic));
		if (entry.length < offsetof(struct madt_entry, apic) ||
		    at + entry.length > table.size)
			break;
		bytes_read(bytes_slice(table, at, entry.length), 0, &entry, sizeof(entry));
		uint32_t id = madt_cpu(&entry);
		unsigned earlier = 0;

		/* Some servers list each CPU in both forms. */
		while (earlier < count && apic_ids[earlier] != id)
			earlier++;
		if (id != UINT32_MAX && earlier == count)
			apic_ids[count++] = id;
	}
	return count;
}

static struct acpi_address usable_register(struct acpi_address extended, uint32_t legacy_port)
{
	bool usable = extended.space == ACPI_SPACE_MEMORY ||
		      (extended.space == ACPI_SPACE_IO && extended.address <= UINT16_MAX);

	if (usable && extended.address)
		return extended;
	return (struct acpi_address){.space = ACPI_SPACE_IO,
				     .address = legacy_port <= UINT16_MAX ? legacy_port : 0};
}

struct fadt_info fadt_parse(struct bytes table)
{
	struct fadt fadt;

	bytes_read(table, 0, &fadt, sizeof(fadt));
	struct fadt_info info = {.dsdt = fadt.x_dsdt ? fadt.x_dsdt : fadt.dsdt};

	if (fadt.flags & FADT_RESET_REG_SUP) {
		info.reset = usable_register(fadt.reset_reg, 0);
		info.reset_value = fadt.reset_value;
	}
	if (fadt.flags & FADT_HW_REDUCED_ACPI) {
		info.sleep_control = usable_register(fadt.sleep_control_reg, 0);
		return info;
	}
	info.pm_timer = usable_register(fadt.x_pm_tmr_blk, fadt.pm_tmr_blk);
	info.pm1a_control = usable_register(fadt.x_pm1a_cnt_blk, fadt.pm1a_cnt_blk);
	info.pm1b_control = usable_register(fadt.x_pm1b_cnt_blk, fadt.pm1b_cnt_blk);
	info.smi_command_port = (uint16_t)fadt.smi_cmd;
	info.acpi_enable = fadt.acpi_enable;
	return info;
}

struct spcr_info spcr_parse(struct bytes table)
{
	static const unsigned bauds[] = {[3] = 9600, [4] = 19200, [6] = 57600, [7] = 115200};
	struct spcr spcr;

	bytes_read(table, 0, &spcr, sizeof(spcr));
	if (spcr.interface_type != SPCR_16550 && spcr.interface_type != SPCR_16450 &&
	    spcr.interface_type != SPCR_16550_WITH_GAS)
		return (struct spcr_info){0};

	unsigned width = spcr.base.bit_width == 16 || spcr.base.bit_width == 32
				 ? spcr.base.bit_width / 8U
				 : 1;
	unsigned size = spcr.base.access_size;
	unsigned access_bytes = size >= 1 && size <= 3 ? 1U << (size - 1) : width;

	return (struct spcr_info){
		.registers = usable_register(spcr.base, 0),
		.access_bytes = access_bytes,
		.stride = MAX(width, access_bytes),
		.baud = spcr.baud_rate < ARRAY_SIZE(bauds) ? bauds[spcr.baud_rate] : 0,
	};
}

uint64_t hpet_address(struct bytes table)
{
	struct acpi_address base;

	bytes_read(table, HPET_BASE_ADDRESS, &base, sizeof(base));
	return base.space == ACPI_SPACE_MEMORY ? base.address : 0;
}

/* Reads the low byte of an integer constant, and moves past it. */
static bool aml_constant(const uint8_t **code, uint8_t *value)
{
	uint8_t opcode = *(*code)++;

	if (opcode == AML_ZERO_OP || opcode == AML_ONE_OP) {
		*value = opcode;
		return true;
	}
	if (opcode < AML_BYTE_PREFIX || opcode > AML_DWORD_PREFIX)
		return false;
	*value = **code;
	*code += 1U << (opcode - AML_BYTE_PREFIX);
	return true;
}

bool aml_find_s5(struct bytes table, uint8_t sleep_types[2])
{
	static const uint8_t name[] = {'_', 'S', '5', '_', AML_PACKAGE_OP};
	const uint8_t *aml = table.data;

	for (size_t at = sizeof(struct acpi_header); at + sizeof(name) < table.size; at++) {
		if (aml[at] != name[0] || memcmp(aml + at, name, sizeof(name)) != 0 ||
		    aml[at - (aml[at - 1] == AML_ROOT_CHAR ? 2 : 1)] != AML_NAME_OP)
			continue;
		uint8_t package[16];

		bytes_read(table, at + sizeof(name), package, sizeof(package));
		/* The top two bits count further length bytes. The element count follows them. */
		const uint8_t *elements = package + 1 + (package[0] >> 6) + 1;

		if (aml_constant(&elements, &sleep_types[0]) &&
		    aml_constant(&elements, &sleep_types[1]))
			return true;
	}
	return false;
}
