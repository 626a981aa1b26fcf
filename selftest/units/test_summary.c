/* The screen's summary, for logs that no machine in the tests produces. */
#include "harness/records.c"
#include "kernel/screen/digest.c"
#include "kernel/screen/grid.c"
#include "kernel/screen/sentence.c"
#include "kernel/screen/summary.c"
#include "lib/format.c"
#include "lib/glob.c"
#include "lib/number.c"
#include "unit.h"

static struct digest seen;
static const char *only_option;

static void PRINTF_LIKE(1, 2) feed(const char *pattern, ...)
{
	char line[1024] = "";

	FORMAT_ARGUMENTS(line, pattern);
	digest_add(&seen, line, only_option);
}

/* The screen's text, with runs of spaces and the wrapping taken out. */
static const char *drawn(unsigned columns, unsigned rows)
{
	static char text[GRID_MAX_ROWS * (GRID_MAX_COLUMNS + 1)];
	static struct grid page;
	size_t length = 0;

	page.columns = columns;
	page.rows = rows;
	summary_draw(&page, &seen, &(struct summary_notes){.title = "title", .log_place = "here"});
	for (unsigned row = 0; row < rows; row++) {
		for (unsigned column = 0; column < columns; column++) {
			char character = page.cells[row][column].character;

			EXPECT(is_printable(character));
			if (character != ' ' || (length && text[length - 1] != ' '))
				text[length++] = character;
		}
	}
	text[length] = '\0';
	return text;
}

static void expect_on_vga(const char *part)
{
	if (!strstr(drawn(80, 25), part))
		EXPECT_TEXT(drawn(80, 25), part);
}

static void start(const char *platform)
{
	memset(&seen, 0, sizeof(seen));
	feed("1..40");
	feed("# meta format=1 platform=%s firmware=uefi loader=uefi cpus=1024 cpus_found=1536",
	     platform);
	feed("# cpu cpus=0-7 brand=\"A \\\"B\\\" family=1\" family=6 model=0x97 stepping=2");
	feed("# unit name=core cpus=0-7 state=working counters=8 width=48");
	feed("# unit name=core cpus=8-15 state=no_interrupt reason=\"no PMI came\"");
	for (int i = 0; i < 9; i++)
		feed("# unit name=unit%d cpus=0 state=absent reason=\"CPUID does not list it\"", i);
}

static void test_verdicts(void)
{
	start("unknown");
	feed("ok 1 core_works");
	feed("# begin check=pmi_skid");
	expect_on_vga("1 of 40 done pmi_skid");
	feed("ok 2 pmi_skid # SKIP inconclusive: noise");
	feed("ok 3 ibs_nmi # XFAIL erratum");
	feed("# end pass=1");
	expect_on_vga("PASSED: 1 passed, 0 failed, 1 skipped, 1 known errata");
	expect_on_vga("0-7: A \"B\" family=1, family 6 model 0x97");
	expect_on_vga("CPUs: 1024 of 1536");
	expect_on_vga("core (CPU 8-15) no_interrupt: no PMI came");
	expect_on_vga("Errata ibs_nmi Unsure pmi_skid");
	EXPECT(!strstr(drawn(80, 25), "EMULATED"));

	only_option = "ibs_*";
	start("emulated");
	feed("ok 1 core_works");
	feed("ok 2 ibs_nmi # SKIP no IBS");
	feed("# end pass=1");
	expect_on_vga("NOT TESTED");
	expect_on_vga("EMULATED");
	only_option = NULL;

	start("unknown");
	feed("# begin check=pmi_skid");
	feed("Bail out! #GP(0x0) at rip 0x201000");
	expect_on_vga("STOPPED in pmi_skid: #GP(0x0) at rip 0x201000");
}

static void fail_checks(int count)
{
	start("unknown");
	for (int i = 0; i < count; i++) {
		for (int cpu = 0; cpu < 5; cpu++)
			feed("# failed check=check_%d cpus=%d delivery=nmi period=1000 what=\"delivered\" "
			     "expected=1000 observed=%d",
			     i, cpu, 900 + i);
		feed("# finding check=check_%d cpus=0 id=finding-%d lost=7", i, i % 3);
		feed("not ok %d check_%d", i + 1, i);
	}
	feed("not ok 99 broken # ERROR timed out");
	feed("# end pass=0");
}

static void test_failures_fit(void)
{
	fail_checks(2);
	expect_on_vga("FAILED: 0 passed, 3 failed");
	expect_on_vga("expected=1000 observed=901");
	expect_on_vga("finding-1 (CPU 0) lost=7");
	expect_on_vga("broken error: timed out");

	fail_checks(30);
	expect_on_vga("finding-0, finding-1, finding-2");
	expect_on_vga("expected=1000 observed=900 (+4 more)");
	expect_on_vga("check_29, broken");
	expect_on_vga("unit8");

	fail_checks(200);
	EXPECT(strstr(drawn(GRID_MIN_COLUMNS, GRID_MIN_ROWS), "The rest is only in the log."));
}

static void test_random_lines(uint64_t seed)
{
	static const char *const starts[] = {"# unit ", "# cpu ", "# finding ", "# failed ",
					     "not ok ", "ok ",	  "# meta ",	"Bail out! ",
					     "1..",	"# end "};
	static const char *const pieces[] = {"name=", "id=", "cpus=", "\"", "\\",
					     " ",     "7",   "\x80",  "#"};

	memset(&seen, 0, sizeof(seen));
	for (unsigned lines = unit_random(&seed) % 200; lines; lines--) {
		struct sentence line = {0};

		for (unsigned count = unit_random(&seed) % (seed % 2 ? 6 : 300); count; count--)
			say(&line, "%s", pieces[unit_random(&seed) % ARRAY_SIZE(pieces)]);
		feed("%s%s", starts[unit_random(&seed) % ARRAY_SIZE(starts)], line.text);
	}
	drawn(GRID_MIN_COLUMNS + seed % 121, GRID_MIN_ROWS + seed % 50);
}

int main(void)
{
	test_verdicts();
	test_failures_fit();
	for (uint64_t seed = 0; seed < 100; seed++)
		test_random_lines(seed);
}
