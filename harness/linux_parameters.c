#include "harness/linux_parameters.h"

#include "lib/glob.h"
#include "lib/string.h"

#define LONGEST_SLIP 2

/* Any key with a dot is a module's. The rest are those that VMMs and their guides pass. */
static const char usual[] =
	"?*.?*,console,earlycon,earlyprintk,keep_bootcon,quiet,debug,loglevel,ignore_loglevel,"
	"root,ro,rw,rootfstype,rootflags,rootwait,init,rdinit,initrd,boot_image,ip,selinux,audit,"
	"panic,reboot,pci,acpi,acpi_rsdp,noacpi,noapic,nolapic,iommu,intel_iommu,amd_iommu,"
	"swiotlb,mem,memmap,nr_cpus,maxcpus,noreplace-smp,tsc,tsc_early_khz,no_timer_check,"
	"clocksource,lpj,nomodule,nomodules,nomodeset,nokaslr,mitigations,nmi_watchdog,--";

bool is_linux_parameter(const char *key)
{
	return glob_match_any(usual, key);
}

static size_t stem_length(const char *text)
{
	return strchr(text, '.') ? (size_t)(strchr(text, '.') - text) : strlen(text);
}

bool is_slip_for(const char *key, const char *name)
{
	size_t key_end = stem_length(key);
	size_t name_end = stem_length(name);
	size_t start = 0;

	while (start < MIN(key_end, name_end) && key[start] == name[start])
		start++;
	while (start < MIN(key_end, name_end) && key[key_end - 1] == name[name_end - 1]) {
		key_end--;
		name_end--;
	}
	return MAX(key_end, name_end) - start <= LONGEST_SLIP;
}
