/* The hypervisors, VMMs and clouds of the host tool's hypervisors.toml, which explains the fields.
 */
#pragma once

#include "lib/string.h"

/* The lists end with NULL. The table ends with the entry "unknown". */
extern const struct hypervisor {
	const char *key, *name, *turn_on;
	const char *const *signatures, *const *other_settings;
	const char *shows_pebs, *shows_lbr;
	bool is_cloud;
	int shown_by; /* The sign in harness/answer/ that shows this one, or 0. */
} hypervisors[];

static inline bool is_unknown(const struct hypervisor *entry)
{
	return strcmp(entry->key, "unknown") == 0;
}

static inline const struct hypervisor *hypervisor_named(const char *key)
{
	const struct hypervisor *entry = hypervisors;

	while (!is_unknown(entry) && strcmp(entry->key, key) != 0)
		entry++;
	return entry;
}
