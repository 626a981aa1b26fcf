#include "arch/x86/smbios.h"

#include "arch/x86/memory.h"
#include "lib/bytes.h"

#define SMBIOS_FIRMWARE	 0
#define SMBIOS_SYSTEM	 1
#define SMBIOS_BASEBOARD 2
#define SMBIOS_END	 127

#define MAX_SMBIOS_SIZE MIB

union smbios_entry {
	struct {
		char anchor[4];
		uint8_t checksum, length, unused[16];
		uint16_t table_size;
		uint32_t table;
	} PACKED v2;
	struct {
		char anchor[5];
		uint8_t checksum, length, unused[5];
		uint32_t table_size;
		uint64_t table;
	} PACKED v3;
};

/* The three types that we read start alike. Their strings are given by number, from 1. */
struct smbios_structure {
	uint8_t type, length;
	uint16_t handle;
	uint8_t vendor, product_or_version;
	uint16_t unused;
	uint8_t firmware_date;
} PACKED;

static struct board_info board;
static bool board_known;

const struct board_info *board_info(void)
{
	return board_known ? &board : NULL;
}

static void copy_string(char to[BOARD_TEXT_SIZE], struct bytes strings, unsigned number)
{
	const char *text = strings.data;
	size_t length = 0;

	for (size_t at = 0; number && at < strings.size; at++) {
		if (!text[at])
			number--;
		else if (number == 1 && length < BOARD_TEXT_SIZE - 1 && (length || text[at] != ' '))
			to[length++] = is_printable(text[at]) ? text[at] : '?';
	}
	while (length && to[length - 1] == ' ')
		length--;
	to[length] = '\0';
}

/* A machine built from parts has filler for the system's name, and the real one on the board. */
static bool is_filler(const char *name)
{
	return !*name || starts_with(name, "To Be Filled") || starts_with(name, "To be filled") ||
	       starts_with(name, "System Product") || starts_with(name, "Default string");
}

static void read_structure(const struct smbios_structure *structure, struct bytes strings)
{
	if (structure->type == SMBIOS_FIRMWARE) {
		copy_string(board.firmware_vendor, strings, structure->vendor);
		copy_string(board.firmware_version, strings, structure->product_or_version);
		copy_string(board.firmware_date, strings, structure->firmware_date);
	} else if ((structure->type == SMBIOS_SYSTEM || structure->type == SMBIOS_BASEBOARD) &&
		   is_filler(board.product)) {
		copy_string(board.vendor, strings, structure->vendor);
		copy_string(board.product, strings, structure->product_or_version);
	}
}

static void read_table(struct bytes table)
{
	const char *text = table.data;
	struct smbios_structure structure;

	for (size_t at = 0; at < table.size;) {
		bytes_read(table, at, &structure, sizeof(structure));
		if (structure.type == SMBIOS_END ||
		    structure.length < offsetof(struct smbios_structure, vendor))
			return;
		size_t strings = at + structure.length;
		size_t end = strings;

		while (end + 1 < table.size && (text[end] || text[end + 1]))
			end++;
		bytes_read(bytes_slice(table, at, structure.length), 0, &structure,
			   sizeof(structure));
		read_structure(&structure, bytes_slice(table, strings, end - strings));
		at = end + 2;
	}
}

bool smbios_init(const void *entry_point, size_t bytes)
{
	union smbios_entry entry;

	bytes_read((struct bytes){entry_point, bytes}, 0, &entry, sizeof(entry));
	bool v3 = memcmp(entry.v3.anchor, "_SM3_", sizeof(entry.v3.anchor)) == 0;
	bool v2 = memcmp(entry.v2.anchor, "_SM_", sizeof(entry.v2.anchor)) == 0;
	size_t length = v3 ? entry.v3.length : entry.v2.length;

	if ((!v2 && !v3) || length > bytes || !bytes_sum_to_zero(entry_point, length))
		return false;
	size_t size = v3 ? MIN(entry.v3.table_size, MAX_SMBIOS_SIZE) : entry.v2.table_size;
	const void *table = memory_map(v3 ? entry.v3.table : entry.v2.table, size);

	board = (struct board_info){0};
	if (table)
		read_table((struct bytes){table, size});
	board_known = table != NULL;
	return board_known;
}
