/* All that the kernel learns from whatever started it. Each entry in boot/ fills one. */
#pragma once

#include "lib/bytes.h"
#include "lib/ranges.h"
#include "lib/types.h"

struct colour_field {
	uint8_t shift, width;
};

struct display {
	enum {
		DISPLAY_NONE,
		DISPLAY_VGA_TEXT,
		DISPLAY_PIXELS
	} kind;
	uint64_t address;
	uint32_t width, height; /* in characters or pixels */
	uint32_t pitch;		/* bytes from one row to the next */
	uint8_t bits_per_pixel;
	struct colour_field red, green, blue;
};

/* Firmware that is still running. Call it only through firmware_call(). */
struct firmware_services {
	/* These return NULL, or why they failed. */
	const char *(*create_log)(char *name, size_t size);
	const char *(*append_log)(const char *text, size_t length);
	/* These return only if they failed. */
	void (*power_off)(void);
	void (*reboot)(void);
};

struct boot_info {
	const char *firmware; /* bios or uefi */
	const char *loader;   /* multiboot2, pvh or uefi */
	struct bytes command_line;
	struct bytes config_file;
	struct bytes rsdp;
	struct bytes smbios;
	struct ranges free_ram;
	struct display display;
	uint64_t tsc_khz;			  /* 0 if unknown */
	const struct firmware_services *services; /* NULL if there are none */
	const char *problem;			  /* why the run must not go ahead, or NULL */
};

NORETURN void kernel_main(struct boot_info *boot);
