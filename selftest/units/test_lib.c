/* lib/ against the C library, and against models too simple to be wrong. */
#include <fnmatch.h>

#include "lib/crc32.c"
#include "lib/format.c"
#include "lib/glob.c"
#include "lib/ranges.c"
#include "unit.h"

static void test_format(uint64_t seed)
{
	uint64_t value = (uint64_t)unit_random(&seed) << 32 | unit_random(&seed);
	int width = (int)(unit_random(&seed) % 40) - 20;
	size_t size = 1 + unit_random(&seed) % 200;
	char expected[200];
	char observed[200];

	value = seed % 7 ? value >> seed % 64 : seed % 2 * BIT(63);
#define EVERYTHING \
	"%d %05d %ld|%*lu|%#lx %#010x %-4x|%zu %c%% %.*s|%*s", (int)value, (int)value % 1000, \
		(long)value, width, value, value, (unsigned)value, (uint8_t)value, (size_t)value, \
		'c', width, "precision", width, "width"
	EXPECT(snprintf(expected, size, EVERYTHING) > 0);
	EXPECT_EQ(format(observed, size, EVERYTHING), strlen(expected));
	EXPECT_TEXT(observed, expected);
}

static void test_glob(uint64_t seed)
{
	char pattern[8] = "";
	char name[8] = "";

	for (unsigned i = unit_random(&seed) % sizeof(pattern); i--;)
		pattern[i] = "ab*?"[unit_random(&seed) % 4];
	for (unsigned i = unit_random(&seed) % sizeof(name); i--;)
		name[i] = "ab"[unit_random(&seed) % 2];
	EXPECT_EQ(glob_match_any(pattern, name), fnmatch(pattern, name, 0) == 0);
}

/* The set never offers an address that is not free, even when it has had to forget ranges. */
static void test_ranges(uint64_t seed)
{
	bool is_free[600] = {0};
	struct ranges set = {0};

	for (int step = 0; step < 150; step++) {
		uint64_t start = unit_random(&seed) % 590;
		uint64_t size = 1 + unit_random(&seed) % 9;
		unsigned action = unit_random(&seed) % 4;

		if (action == 0)
			ranges_remove(&set, start, size);
		else if (action > 1)
			ranges_add(&set, start, size);
		else if (!(start = ranges_take(&set, size, 4, (struct range){8, 500})))
			continue;
		for (uint64_t at = start; at < start + size; at++) {
			EXPECT(action != 1 ||
			       (is_free[at] && start % 4 == 0 && at >= 8 && at < 500));
			is_free[at] = action > 1;
		}
	}
}

int main(void)
{
	unsigned sum = 0;

	for_each_bit(bit, BIT(63) | 5)
		sum += bit;
	EXPECT(sum == 65 && MASK(64) == UINT64_MAX && MASK(48) == 0xffffffffffff);
	EXPECT_EQ(crc32(crc32(0, "1234", 4), "56789", 5), 0xcbf43926);
	EXPECT(glob_match_any("a,pmi_*,b", "pmi_skid") && !glob_match_any("pmi,_skid", "pmi_skid"));
	for (uint64_t seed = 0; seed < 20000; seed++) {
		test_format(seed);
		test_glob(seed);
	}
	for (uint64_t seed = 0; seed < 1000; seed++)
		test_ranges(seed);
}
