#include "lib/glob.h"

#include "lib/string.h"

bool glob_match(const char *pattern, size_t length, const char *name)
{
	/* Only the latest star ever needs to take more, so no pattern takes exponential time. */
	const char *star_took_to = NULL;
	size_t after_star = 0;
	size_t at = 0;

	while (*name) {
		if (at < length && pattern[at] == '*') {
			after_star = ++at;
			star_took_to = name;
		} else if (at < length && (pattern[at] == '?' || pattern[at] == *name)) {
			at++;
			name++;
		} else if (star_took_to) {
			at = after_star;
			name = ++star_took_to;
		} else {
			return false;
		}
	}
	while (at < length && pattern[at] == '*')
		at++;
	return at == length;
}

bool glob_match_any(const char *patterns, const char *name)
{
	for (const char *comma; (comma = strchr(patterns, ',')); patterns = comma + 1)
		if (glob_match(patterns, (size_t)(comma - patterns), name))
			return true;
	return glob_match(patterns, strlen(patterns), name);
}
