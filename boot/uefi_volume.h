/* The volume that the kernel was loaded from. No other is ever opened. */
#pragma once

#include "boot/uefi.h"
#include "lib/bytes.h"

void volume_open(const struct efi_boot_services *services, efi_handle device);

/* These return NULL, or why they failed. A missing pmuprobe.cfg is an empty one. */
const char *volume_read_config(struct bytes *contents);
const char *volume_create_log(char *name, size_t size);
const char *volume_append_log(const char *text, size_t length);
