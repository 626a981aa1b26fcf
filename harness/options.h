/* The boot options: see docs/boot-options.md. They are parsed before any check runs. */
#pragma once

#include "lib/types.h"

#define OPTIONS_MAX_BYTES (64 * KIB)
#define MAX_HOST_LABELS	  32
#define MAX_PERIOD	  2000000000

enum effort {
	EFFORT_QUICK,
	EFFORT_NORMAL,
	EFFORT_THOROUGH
};
enum ending {
	END_HALT,
	END_POWEROFF,
	END_REBOOT,
	END_EXIT
};
enum apic_choice {
	APIC_CHOICE_AUTO,
	APIC_CHOICE_XAPIC,
	APIC_CHOICE_X2APIC
};

enum disturbance {
	DISTURB_NOTHING,
	DISTURB_PAUSE,
	DISTURB_MIGRATE,
	DISTURB_RESET
};

/* Any other value of `serial` is a port. */
enum {
	SERIAL_AUTO,
	SERIAL_OFF
};

struct host_label {
	const char *key;   /* without "host.": [a-z0-9_]+ */
	const char *value; /* decoded; what is not printable ASCII has become '?' */
};

struct options {
	uint64_t period;  /* 0 if not set */
	const char *only; /* a list for glob_match_any(); NULL if not set */
	const char *skip; /* likewise a list, or NULL */
	unsigned smp;	  /* the most CPUs to start; 0 if not set */
	unsigned serial;
	enum ending end;
	enum effort effort;
	enum apic_choice apic;
	enum disturbance disturb;
	uint64_t disturb_seconds;
	unsigned provokes_nmis; /* This is 1 with provoke=nmis, and otherwise 0. */
	const char *platform;
	struct host_label host[MAX_HOST_LABELS];
	unsigned host_count;
	/* The options in force, separated by spaces, except those whose key has a dot. */
	const char *text;
};

const struct options *options(void);

/* The value of any option as it was given, such as "measure.asm"; NULL if it was not. */
const char *option_text(const char *key);

/* The keys of the options in force, from index 0; NULL after the last. */
const char *option_key(unsigned index);

const char *effort_name(enum effort effort);
const char *disturbance_name(enum disturbance kind);

/*
 * Reads pmuprobe.cfg and then the command line, which overrides it. Returns NULL, or a message
 * about the first bad option. The good options apply even then, so that the message can be printed.
 */
const char *options_parse(const void *file, size_t file_bytes, const void *command_line,
			  size_t command_line_bytes);
