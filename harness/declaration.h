/* How a check is declared. The linker gathers the declarations; nothing else lists them. */
#pragma once

#include "harness/needs.h"

/* Checks run by group, then by file name without its folder, then from the top of the file. */
#define GROUP_selftest	 1
#define GROUP_core	 2
#define GROUP_registers	 3
#define GROUP_counting	 4
#define GROUP_interrupts 5
#define GROUP_units	 6
#define GROUP_precise	 7
#define GROUP_ibs	 8
#define GROUP_hazardous	 9 /* Silicon may not recover from these checks. */

enum check_kind {
	KIND_selftest,
	KIND_requirement,
	KIND_observation,
};

struct check;

struct declaration {
	const char *name;
	void (*run)(struct check *check);
	enum check_kind kind;
	uint64_t needs;
	unsigned group, line;
	const char *file;
};

extern const struct declaration *const __start_checks[], *const __stop_checks[];

/* Proves a part of pmuprobe that other checks rely on. */
#define SELFTEST(name, needs, summary) DECLARE_CHECK(name, selftest, selftest, needs, summary, "")

/* Tests what `source`, a manual or a vendor's driver, promises. */
#define REQUIREMENT(name, group, needs, summary, source) \
	DECLARE_CHECK(name, requirement, group, needs, summary, source)

/* Records what nobody promises. It never fails. */
#define OBSERVATION(name, group, needs, summary) \
	DECLARE_CHECK(name, observation, group, needs, summary, "")

#define AS_TEXT(token)	     #token
#define VALUE_AS_TEXT(macro) AS_TEXT(macro)

/* The line in .catalog is not loaded: the build extracts it for the host tool and the docs. */
/* clang-format off */
#define DECLARE_CHECK(name, kind, group, needs, summary, source) \
	__asm__(".pushsection .catalog, \"\"\n" \
		".ascii \"" VALUE_AS_TEXT(GROUP_##group) "\\t" __FILE__ "\\t" \
			VALUE_AS_TEXT(__LINE__) "\\t" #name "\\t" #kind "\\t" #group "\\t\"\n" \
		".ascii " #summary ", \"\\t\", " #source ", \"\\n\"\n" \
		".popsection"); \
	_Static_assert(!((needs) & ~KNOWN_NEEDS), #name " has an unknown need"); \
	static const struct declaration name##_declaration = { \
		#name, name, KIND_##kind, needs, GROUP_##group, __LINE__, __FILE__}; \
	static const struct declaration *const name##_entry \
		__attribute__((used, section("checks"))) = &name##_declaration
/* clang-format on */
