/* The words of symptoms, findings and tools, as they fit the log that signs_see() has had. */
#pragma once

#include "harness/answer/signs.h"
#include "harness/outcome.h"
#include "lib/sentence.h"

/* Fills each {name} from the hypervisor's entry, or else from these key=value pairs. */
void say_filled(struct sentence *text, const char *pattern, const char *pairs);
/* Returns the length of the first sentence, with its full stop. */
size_t first_sentence(const char *text);

/* What the first failed expectation of a check shows. */
void say_symptom(struct sentence *text, const struct result *result);
/* Whether two checks' first failed expectations show the same thing. */
bool fail_alike(const struct result *one, const struct result *other);

/* A finding is told only if the log has its evidence, and nothing that refutes it. */
bool is_borne_out(const char *id);
bool is_deviation(const char *id);
/* Whether the finding can be why its check failed. */
bool is_cause(const char *id);
const char *finding_title(const char *id);
/* Returns whether the remedy is a setting of the hypervisor, which may have other settings too. */
bool say_remedy(struct sentence *text, const char *id);

const struct tool_rule *tool_answer(unsigned tool);
