/* Signs are what the log has shown so far. The host tool's signs.toml defines them. */
#pragma once

#include "harness/answer/knowledge.h"
#include "pmu/hypervisors.h"

#define FIELD_SIZE 128

/* Takes each line of the log, in order. */
void signs_see(const char *line);
bool signs_hold(sign_list signs);

/* Returns the product that this machine is a guest of, or the entry "unknown". */
const struct hypervisor *signs_product(void);

/* Copies the value of a key from key=value pairs, without its quotes. False if it is not there. */
bool read_field(const char *pairs, const char *key, char value[FIELD_SIZE]);
/* Reads a decimal or 0xHEX number with its sign, from the start of `text` up to a dot. */
bool read_integer(const char *text, int64_t *value);
/* Reads a version of Linux, such as "6.12.3-amd64", as a number that sorts as versions do. */
bool read_release(const char *text, int64_t *value);
