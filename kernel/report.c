#include "kernel/report.h"

#include "arch/x86/acpi.h"
#include "arch/x86/apic.h"
#include "arch/x86/smbios.h"
#include "arch/x86/smp.h"
#include "arch/x86/time.h"
#include "kernel/output.h"
#include "kernel/version.h"
#include "lib/format.h"
#include "lib/string.h"
#include "pmu/pmu.h"

#define LOG_FORMAT 1

static char line[4 * KIB];
static size_t line_length;
static unsigned results;
static unsigned tally[VERDICT_ERROR + 1];

#define APPEND(...) \
	(line_length += format(line + line_length, sizeof(line) - line_length, __VA_ARGS__))

static void append_quoted(const char *key, const char *text)
{
	static char value[KIB];

	APPEND(" %s=%s", key, quoted(value, sizeof(value), text));
}

static void end_line(void)
{
	output_line(line);
	line_length = 0;
}

static void report_meta(const struct boot_info *boot)
{
	APPEND("# meta format=%d version=%s commit=%s platform=%s firmware=%s loader=%s cpus=%u",
	       LOG_FORMAT, pmuprobe_version, pmuprobe_commit, options()->platform, boot->firmware,
	       boot->loader, cpu_count());
	if (cpus_found() > cpu_count())
		APPEND(" cpus_found=%u", cpus_found());
	if (!acpi_table("APIC"))
		APPEND(" madt=absent");
	APPEND(" effort=%s", effort_name(options()->effort));
	append_quoted("options", options()->text);
	APPEND(" apic=%s tsc_khz=%lu tsc_source=%s", apic_is_x2apic() ? "x2apic" : "xapic",
	       tsc_khz(), tsc_source());
	end_line();
}

static void report_board(const struct board_info *board)
{
	APPEND("# board");
	append_quoted("vendor", board->vendor);
	append_quoted("product", board->product);
	append_quoted("firmware_vendor", board->firmware_vendor);
	append_quoted("firmware_version", board->firmware_version);
	append_quoted("firmware_date", board->firmware_date);
	end_line();
}

static void report_host(void)
{
	APPEND("# host");
	for (unsigned i = 0; i < options()->host_count; i++)
		append_quoted(options()->host[i].key, options()->host[i].value);
	end_line();
}

void report_header(const struct boot_info *boot, unsigned planned)
{
	/* Firmware leaves escape codes on the line that it ends with. */
	output_line("");
	output_line(TAP_HEADER);
	APPEND("1..%u", planned);
	end_line();
	report_meta(boot);
	if (board_info())
		report_board(board_info());
	if (options()->host_count)
		report_host();
}

void report_begin(const struct declaration *declaration)
{
	APPEND("# begin check=%s", declaration->name);
	end_line();
	output_flush();
}

void report_result(const struct declaration *declaration, enum verdict verdict, const char *reason)
{
	static const char *const directives[VERDICT_ERROR + 1] = {
		[VERDICT_SKIP] = "SKIP",
		[VERDICT_INCONCLUSIVE] = "SKIP inconclusive:",
		[VERDICT_KNOWN] = "XFAIL",
		[VERDICT_ERROR] = "ERROR",
	};

	tally[verdict]++;
	APPEND("%s %u %s", verdict >= VERDICT_FAIL ? "not ok" : "ok", ++results, declaration->name);
	if (directives[verdict])
		APPEND(" # %s %s", directives[verdict], reason);
	end_line();
}

void report_end(void)
{
	APPEND("# end pass=%u fail=%u known=%u skip=%u error=%u crc32=%08x", tally[VERDICT_PASS],
	       tally[VERDICT_FAIL], tally[VERDICT_KNOWN],
	       tally[VERDICT_SKIP] + tally[VERDICT_INCONCLUSIVE], tally[VERDICT_ERROR],
	       output_crc());
	end_line();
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
	char pairs[RECORD_SIZE];

	format(pairs, sizeof(pairs),
	       "vendor=%s family=0x%x model=0x%x stepping=%u brand=%s microcode=0x%lx core_type=%s "
	       "hypervisor=%s",
	       is_word(cpu->vendor_name) ? cpu->vendor_name
					 : quoted(vendor, sizeof(vendor), cpu->vendor_name),
	       cpu->family, cpu->model, cpu->stepping, quoted(brand, sizeof(brand), cpu->brand),
	       this_pmu()->microcode, core_type_name(cpu->core_type), cpu->hypervisor);
	records_add(records, "cpu", pairs);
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
}
