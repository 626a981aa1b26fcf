#include "harness/report.h"

#include "harness/outcome.h"
#include "harness/platform.h"
#include "harness/version.h"
#include "lib/format.h"
#include "lib/string.h"
#include "pmu/pmu.h"

#define LOG_FORMAT 1

static char line[4 * KIB];
static size_t line_length;

void report_append(const char *pattern, ...)
{
	va_list arguments;

	va_start(arguments, pattern);
	line_length += vformat(line + line_length, sizeof(line) - line_length, pattern, arguments);
	va_end(arguments);
}

void report_quoted(const char *key, const char *text)
{
	static char value[KIB];

	report_append(" %s=%s", key, quoted(value, sizeof(value), text));
}

void report_end_line(void)
{
	output_line(line);
	line_length = 0;
}

static void report_meta(void)
{
	report_append("# meta format=%d version=%s commit=%s platform=%s cpus=%u effort=%s",
		      LOG_FORMAT, pmuprobe_version, pmuprobe_commit, options()->platform,
		      platform_cpu_count(), effort_name(options()->effort));
	report_quoted("options", options()->text);
	platform_extend_meta();
	report_end_line();
}

static void report_host(void)
{
	report_append("# host");
	for (unsigned i = 0; i < options()->host_count; i++)
		report_quoted(options()->host[i].key, options()->host[i].value);
	report_end_line();
}

void report_header(unsigned planned)
{
	run_outcome()->planned = planned;
	/* Firmware leaves escape codes on its last line, so the log starts on a new one. */
	output_line("");
	output_line(TAP_HEADER);
	report_append("1..%u", planned);
	report_end_line();
	report_meta();
	platform_describe_machine();
	if (options()->host_count)
		report_host();
}

void report_begin(const struct declaration *declaration)
{
	run_outcome()->running = declaration->name;
	report_append("# begin check=%s", declaration->name);
	report_end_line();
	output_flush();
}

void report_window(void)
{
	report_append("# window check=%s seconds=%lu", run_outcome()->running,
		      options()->disturb_seconds);
	report_end_line();
}

void report_record(const struct merged *record)
{
	outcome_add_line(run_outcome(), record);
	output_line(record->text);
}

void report_result(const struct check *worst)
{
	static const char *const directives[VERDICTS] = {
		[VERDICT_SKIP] = "SKIP",
		[VERDICT_INCONCLUSIVE] = "SKIP inconclusive:",
		[VERDICT_KNOWN] = "XFAIL",
		[VERDICT_ERROR] = "ERROR",
	};
	const char *name = worst->declaration->name;
	enum verdict verdict = worst->verdict;

	outcome_add_result(run_outcome(), worst, plan_asks_for(worst->declaration));
	report_append("%s %u %s", verdict >= VERDICT_FAIL ? "not ok" : "ok", run_outcome()->done,
		      name);
	if (directives[verdict])
		report_append(" # %s %s", directives[verdict], worst->reason);
	report_end_line();
}

void report_end(void)
{
	const unsigned *tally = run_outcome()->tally;

	outcome_end(run_outcome());
	report_append("# end pass=%u fail=%u known=%u skip=%u error=%u crc32=%08x",
		      tally[VERDICT_PASS], tally[VERDICT_FAIL], tally[VERDICT_KNOWN],
		      tally[VERDICT_SKIP] + tally[VERDICT_INCONCLUSIVE], tally[VERDICT_ERROR],
		      output_crc());
	report_end_line();
	output_flush();
}

static bool is_word(const char *text)
{
	for (const char *letter = text; *letter; letter++) {
		if (to_lower(*letter) < 'a' || to_lower(*letter) > 'z')
			return false;
	}
	return *text != '\0';
}

void describe_cpu(struct records *records)
{
	const struct identity *cpu = &this_pmu()->cpu;
	char vendor[2 * sizeof(cpu->vendor_name) + 2];
	char brand[2 * sizeof(cpu->brand) + 2];
	char microcode[32] = "";
	char pairs[RECORD_SIZE];

	if (this_pmu()->microcode != MICROCODE_UNKNOWN)
		format(microcode, sizeof(microcode), " microcode=0x%lx", this_pmu()->microcode);
	format(pairs, sizeof(pairs),
	       "vendor=%s family=0x%x model=0x%x stepping=%u brand=%s%s core_type=%s "
	       "hypervisor=%s%s",
	       is_word(cpu->vendor_name) ? cpu->vendor_name
					 : quoted(vendor, sizeof(vendor), cpu->vendor_name),
	       cpu->family, cpu->model, cpu->stepping, quoted(brand, sizeof(brand), cpu->brand),
	       microcode, core_type_name(cpu->core_type), cpu->hypervisor,
	       has_erratum_1215() ? " ibs_erratum=1215" : "");
	records_add(records, "cpu", pairs);
	records_set_topic(records, TOPIC_CPU, (union topic_data){.pmu = this_pmu()});
}

void describe_unit(struct records *records, enum unit_kind kind)
{
	const struct unit *unit = &this_pmu()->units[kind];
	char head[32];
	char reason[sizeof(unit->reason) + 2];
	char pairs[RECORD_SIZE];
	size_t used = format(pairs, sizeof(pairs), "state=%s %s", unit_state_name(unit->state),
			     unit->layout);

	if (unit->state != UNIT_WORKING)
		format(pairs + used, sizeof(pairs) - used, " reason=%s",
		       quoted(reason, sizeof(reason), unit->reason));
	format(head, sizeof(head), "unit name=%s", unit_name(kind));
	records_add(records, head, pairs);
	records_set_topic(records, TOPIC_UNIT, (union topic_data){.unit = unit});
}
