/* What SMBIOS says about the board. Serial numbers are never read. */
#pragma once

#include "lib/types.h"

#define BOARD_TEXT_SIZE 65

/* Printable ASCII; empty where firmware gives nothing. */
struct board_info {
	char vendor[BOARD_TEXT_SIZE];
	char product[BOARD_TEXT_SIZE];
	char firmware_vendor[BOARD_TEXT_SIZE];
	char firmware_version[BOARD_TEXT_SIZE];
	char firmware_date[BOARD_TEXT_SIZE];
};

/* NULL without SMBIOS. */
const struct board_info *board_info(void);

/* Start-up: takes an entry point of either version, of which `bytes` may be read. */
bool smbios_init(const void *entry_point, size_t bytes);
