/* The run's verdict and the screen's summary, for runs that no machine in the tests has. */
#include "harness/answer/headline.c"
#include "harness/answer/signs.c"
#include "harness/answer/wording.c"
#include "harness/outcome.c"
#include "harness/records.c"
#include "kernel/screen/grid.c"
#include "kernel/screen/summary.c"
#include "lib/format.c"
#include "lib/glob.c"
#include "lib/number.c"
#include "lib/sentence.c"
#include "pmu/identity.c"
#include "pmu/microarchitecture.c"
#include "pmu/units.c"
#include "unit.h"

static struct outcome seen;
static struct pmu machine = {.cpu = {.brand = "A \"B\" \x80", .family = 6, .model = 0x97}};
static struct options settings = {.platform = "bare"};
static struct summary_notes given = {
	.title = "title", .board = "", .boot = "uefi", .options = &settings, .log_place = "here"};

struct pmu *this_pmu(void)
{
	return &machine;
}

static void feed(enum topic topic, union topic_data about, const char *cpus_and_pairs)
{
	outcome_add_line(&seen, &(struct merged){.cpus = cpus_and_pairs,
						 .cpus_length = (int)strcspn(cpus_and_pairs, " "),
						 .record = &(struct record){.topic = topic,
									    .about = about}});
}

static void conclude(const char *name, uint64_t needs, enum verdict verdict, bool asked)
{
	static struct check check = {.reason = "timed out"};
	static struct declaration declaration;

	declaration = (struct declaration){.name = name, .needs = needs};
	check.declaration = &declaration;
	check.verdict = verdict;
	outcome_add_result(&seen, &check, asked);
}

/* The screen's text, with runs of spaces and the wrapping taken out. */
static const char *drawn(unsigned columns, unsigned rows)
{
	static char text[GRID_MAX_ROWS * (GRID_MAX_COLUMNS + 1)];
	static struct grid page;
	size_t length = 0;

	page.columns = columns;
	page.rows = rows;
	summary_draw(&page, &seen, &given);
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

static void start(void)
{
	static const struct unit silent = {UNIT_CORE, UNIT_NO_INTERRUPT, .reason = "no PMI came"};

	memset(&seen, 0, sizeof(seen));
	seen.planned = 40;
	feed(TOPIC_CPU, (union topic_data){.pmu = &machine}, "0-7");
	for (enum unit_kind kind = 0; kind < UNIT_KINDS; kind++) {
		machine.units[kind] =
			(struct unit){kind, kind == UNIT_CORE ? UNIT_WORKING : UNIT_ABSENT,
				      .reason = "CPUID does not list it"};
		feed(TOPIC_UNIT, (union topic_data){.unit = &machine.units[kind]}, "0-7");
	}
	feed(TOPIC_UNIT, (union topic_data){.unit = &silent}, "8-15");
}

static void expect_end(enum run_verdict verdict, const char *words)
{
	outcome_end(&seen);
	EXPECT_EQ(seen.verdict, verdict);
	expect_on_vga(words);
}

static void test_verdicts(void)
{
	start();
	conclude("core_works", ESSENTIAL, VERDICT_PASS, true);
	seen.running = "pmi_skid";
	expect_on_vga("1 of 40 done pmi_skid");
	conclude("pmi_skid", 0, VERDICT_INCONCLUSIVE, true);
	conclude("ibs_nmi", ESSENTIAL, VERDICT_KNOWN, true);
	expect_end(RUN_PASSED, "PASS: the PMU works, apart from timed out 1 check passed, 1 met");
	expect_on_vga("0-7: A \"B\" ?, family 0x6 model 0x97");
	expect_on_vga("core (CPU 8-15) no_interrupt: no PMI came");
	expect_on_vga("Errata ibs_nmi Unsure pmi_skid");
	EXPECT(!strstr(drawn(80, 25), "EMULATED"));

	settings.platform = "emulated";
	start();
	conclude("core_works", 0, VERDICT_PASS, false);
	conclude("ibs_nmi", 0, VERDICT_SKIP, true);
	conclude("pmi_skid", 0, VERDICT_INCONCLUSIVE, true);
	expect_end(RUN_FAILED, "1 check passed, 1 inconclusive, 1 skipped");
	expect_on_vga("EMULATED");
	settings.platform = "bare";

	start();
	conclude("core_works", 0, VERDICT_PASS, true);
	conclude("pmi_every_n", ESSENTIAL, VERDICT_SKIP, true);
	expect_end(RUN_FAILED,
		   "FAIL: the counters count, but do not interrupt on time (CPUs 8-15)");

	for (enum verdict verdict = VERDICT_FAIL; verdict <= VERDICT_ERROR; verdict++) {
		start();
		conclude("core_works", 0, verdict, false);
		expect_end(RUN_FAILED, "0 checks passed, 1 ");
	}

	start();
	seen.running = "pmi_skid";
	outcome_stop(&seen, "#GP(0x0) at rip 0x201000");
	expect_on_vga("STOPPED in pmi_skid: #GP(0x0) at rip 0x201000");
}

static void fail_checks(int count)
{
	static const char *const findings[] = {"amd-late-pmi", "named-model-hides-pmu",
					       "pmi-loop-at-zero"};
	static char names[MAX_CHECKS][16];

	start();
	for (int i = 0; i < count; i++) {
		char line[128];

		for (int cpu = 0; cpu < 5; cpu++) {
			format(line, sizeof(line),
			       "%d delivery=nmi period=1000 what=\"delivered\" expected=1000 observed=%d",
			       cpu, 900 + i);
			feed(TOPIC_FAILURE, (union topic_data){0}, line);
		}
		feed(TOPIC_FINDING, (union topic_data){.finding = findings[i % 3]},
		     "0 id=any lost=7");
		format(names[i], sizeof(names[i]), "check_%d", i);
		conclude(names[i], 0, VERDICT_FAIL, true);
	}
	conclude("broken", 0, VERDICT_ERROR, true);
	outcome_end(&seen);
}

static void test_failures_fit(void)
{
	fail_checks(2);
	expect_on_vga("0 checks passed, 2 failed, 1 could not finish");
	expect_on_vga("expected=1000 observed=901");
	expect_on_vga("named-model-hides-pmu (CPU 0) lost=7 remedy Put vpmu=on");
	expect_on_vga("broken error: timed out");

	fail_checks(30);
	expect_on_vga("each overflow. named-model-hides-pmu remedy Put vpmu=on");
	expect_on_vga("expected=1000 observed=900 (+4 more)");
	expect_on_vga("check_29, broken");
	expect_on_vga("power");

	fail_checks(MAX_CHECKS - 1);
	for (int i = 0; i < MAX_NOTES; i++)
		feed(TOPIC_UNIT, (union topic_data){.unit = machine.units}, "0");
	EXPECT(strstr(drawn(GRID_MIN_COLUMNS, GRID_MIN_ROWS), "The rest is only in the log."));
	for (unsigned size = 0; size < 50; size++)
		drawn(GRID_MIN_COLUMNS + 2 * size, GRID_MIN_ROWS + size);
}

int main(void)
{
	signs_see("# cpu cpus=0-15 hypervisor=xen");
	signs_see("# begin check=core_works");
	test_verdicts();
	test_failures_fit();
}
