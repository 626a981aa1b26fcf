#include "kernel/runner.h"

#include "arch/x86/smp.h"
#include "arch/x86/time.h"
#include "harness/options.h"
#include "kernel/output.h"
#include "lib/format.h"

#define TIMEOUT_US 5000000

static void count_cpu(void *count)
{
	if (smp_barrier(TIMEOUT_US))
		__atomic_add_fetch((unsigned *)count, 1, __ATOMIC_SEQ_CST);
}

void run_checks(const struct boot_info *boot)
{
	char line[512];
	unsigned count = 0;

	output_line("");
	output_line(TAP_HEADER);
	output_line("1..1");
	format(line, sizeof(line),
	       "# meta format=1 firmware=%s loader=%s cpus=%u options=\"%s\" tsc_khz=%lu tsc_source=%s",
	       boot->firmware, boot->loader, cpu_count(), options()->text, tsc_khz(), tsc_source());
	output_line(line);
	output_flush();
	smp_run(count_cpu, &count, TIMEOUT_US);
	bool passed = count == cpus_found();

	output_line(passed ? "ok 1 selftest_smp" : "not ok 1 selftest_smp");
	format(line, sizeof(line), "# end pass=%d fail=%d known=0 skip=0 error=0 crc32=%08x",
	       passed, !passed, output_crc());
	output_line(line);
}
