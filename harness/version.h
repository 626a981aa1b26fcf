/* Which build this is. One small file defines these, so a new commit recompiles nothing else. */
#pragma once

extern const char pmuprobe_version[];
/* An abbreviated hash, with -dirty after local changes; "unknown" outside a git checkout. */
extern const char pmuprobe_commit[];
