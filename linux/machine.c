/* What the log says of the board and of Linux. Nothing here names a host, a user or a serial
 * number. */
#include <stdio.h>
#include <sys/utsname.h>

#include "arch/x86/cpuid.h"
#include "harness/platform.h"
#include "harness/report.h"
#include "linux/threads.h"
#include "pmu/cpuid_bits.h"
#include "pmu/perf/system.h"

#define ACPI_OEM_ID	 10 /* The OEM ID has this offset in every ACPI table's header. */
#define ACPI_OEM_ID_SIZE 6

void platform_extend_meta(void)
{
	if (cpus_found() > platform_cpu_count())
		report_append(" cpus_found=%u", cpus_found());
}

static void append_to_board(bool *begun, const char *key, const char *text)
{
	if (!*begun)
		report_append("# board");
	*begun = true;
	report_quoted(key, text);
}

static void append_dmi(bool *begun, const char *key, const char *file)
{
	char text[128];

	if (read_line(text, sizeof(text), "/sys/class/dmi/id/%s", file))
		append_to_board(begun, key, text);
}

/* A VMM with no SMBIOS still puts its name in the ACPI tables, which only root may read. */
static void append_acpi_oem(bool *begun)
{
	char header[ACPI_OEM_ID + ACPI_OEM_ID_SIZE + 1] = "";
	FILE *table = fopen("/sys/firmware/acpi/tables/FACP", "re");

	if (!table)
		return;
	if (fread(header, sizeof(header) - 1, 1, table))
		append_to_board(begun, "acpi_oem", header + ACPI_OEM_ID);
	(void)fclose(table);
}

static void describe_board(void)
{
	bool begun = false;

	append_dmi(&begun, "vendor", "sys_vendor");
	append_dmi(&begun, "product", "product_name");
	append_dmi(&begun, "firmware_vendor", "bios_vendor");
	append_dmi(&begun, "firmware_version", "bios_version");
	append_dmi(&begun, "firmware_date", "bios_date");
	/* A cloud puts its name in the asset tag. A real machine's tag could identify the owner. */
	if (cpuid(LEAF_SIGNATURE, 0).ecx & SIGNATURE_ECX_HYPERVISOR) {
		append_dmi(&begun, "asset_tag", "chassis_asset_tag");
		append_acpi_oem(&begun);
	}
	if (begun)
		report_end_line();
}

static void append_setting(const char *key, int64_t value)
{
	if (value != NOT_TOLD)
		report_append(" %s=%ld", key, value);
}

static void describe_linux(void)
{
	const struct linux_system *system = linux_system();
	struct utsname names = {0};

	uname(&names);
	report_append("# linux");
	report_quoted("kernel", names.release);
	append_setting("paranoid", system->paranoid);
	append_setting("max_sample_rate", system->max_sample_rate);
	append_setting("cpu_time_max_percent", system->cpu_time_max_percent);
	append_setting("mlock_kb", system->mlock_kb);
	append_setting("memlock_kb", system->memlock_kb);
	append_setting("nmi_watchdog", system->nmi_watchdog);
	append_setting("freeze_on_smi", system->freeze_on_smi);
	append_setting("seccomp", system->has_seccomp_filter);
	if (system->is_xen_pv)
		append_setting("xen_pv", 1);
	if (system->nmi_hazard)
		report_quoted("nmi_hazard", system->nmi_hazard);
	report_end_line();
}

void platform_describe_machine(void)
{
	describe_board();
	describe_linux();
}
