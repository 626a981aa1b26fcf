#include "pmu/identity.h"

#include "lib/string.h"
#include "pmu/hypervisors.h"
#include "pmu/microarchitecture.h"

#define CORE_TYPE_ATOM 0x20
#define ATOM_CRESTMONT 2 /* Crestmont's native model number */
/* A hypervisor that imitates Hyper-V gives its own name one block of leaves further on. */
#define HYPERVISOR_LEAF_BLOCK 0x100

static enum vendor vendor_from(const char *name)
{
	if (strcmp(name, "GenuineIntel") == 0)
		return VENDOR_INTEL;
	if (strcmp(name, "AuthenticAMD") == 0 || strcmp(name, "HygonGenuine") == 0)
		return VENDOR_AMD;
	if (strcmp(name, "CentaurHauls") == 0 || strcmp(name, "  Shanghai  ") == 0)
		return VENDOR_ZHAOXIN;
	return VENDOR_OTHER;
}

static const char *hypervisor_at(cpuid_reader read, uint32_t base)
{
	struct cpuid leaf = read(base, 0);
	uint32_t signature[] = {leaf.ebx, leaf.ecx, leaf.edx, 0};

	for (const struct hypervisor *entry = hypervisors; !is_unknown(entry); entry++)
		for (const char *const *own = entry->signatures; *own; own++)
			if (strcmp((const char *)signature, *own) == 0)
				return entry->key;
	return NULL;
}

static const char *hypervisor_name(cpuid_reader read)
{
	const char *name = hypervisor_at(read, CPUID_HYPERVISOR_BASE + HYPERVISOR_LEAF_BLOCK);

	if (!name)
		name = hypervisor_at(read, CPUID_HYPERVISOR_BASE);
	return name ? name : "unknown";
}

/* Intel pads its brand string in front, and AMD behind. */
static void trim(char *text)
{
	size_t start = 0;
	size_t end = strlen(text);

	while (text[start] == ' ')
		start++;
	while (end > start && text[end - 1] == ' ')
		end--;
	memmove(text, text + start, end - start);
	text[end - start] = '\0';
}

static enum core_type core_type_from(cpuid_reader read, const struct identity *cpu)
{
	uint32_t core = read(LEAF_CORE_TYPE, 0).eax;

	if (!(read(LEAF_FEATURES, 0).edx & FEATURES_EDX_HYBRID))
		return CORE_UNIFORM;
	if (bits(core, 31, 24) != CORE_TYPE_ATOM)
		return CORE_PERFORMANCE;
	/* Arrow Lake-H has Meteor Lake's two Crestmont cores beside its own Skymont ones. */
	return is_one_of(cpu, UARCH(LION_COVE)) && bits(core, 23, 0) == ATOM_CRESTMONT
		       ? CORE_LOW_POWER
		       : CORE_EFFICIENCY;
}

struct identity identity_decode(cpuid_reader read)
{
	struct cpuid vendor = read(LEAF_VENDOR, 0);
	struct cpuid signature = read(LEAF_SIGNATURE, 0);
	uint32_t vendor_name[] = {vendor.ebx, vendor.edx, vendor.ecx};
	struct cpuid brand[] = {read(LEAF_BRAND, 0), read(LEAF_BRAND + 1, 0),
				read(LEAF_BRAND + 2, 0)};
	struct identity cpu = {
		.family = bits(signature.eax, 11, 8),
		.model = bits(signature.eax, 7, 4),
		.stepping = bits(signature.eax, 3, 0),
		.is_guest = signature.ecx & SIGNATURE_ECX_HYPERVISOR,
	};

	/* Zhaoxin's family 7 has extended models too. */
	if (cpu.family >= 6)
		cpu.model |= bits(signature.eax, 19, 16) << 4;
	if (cpu.family == 0xf)
		cpu.family += bits(signature.eax, 27, 20);
	memcpy(cpu.vendor_name, vendor_name, sizeof(vendor_name));
	memcpy(cpu.brand, brand, sizeof(brand));
	cpu.vendor = vendor_from(cpu.vendor_name);
	cpu.core_type = core_type_from(read, &cpu);
	trim(cpu.vendor_name);
	trim(cpu.brand);
	cpu.hypervisor = cpu.is_guest ? hypervisor_name(read) : "none";
	return cpu;
}

const char *core_type_name(enum core_type type)
{
	static const char *const names[] = {"uniform", "performance", "efficiency", "low-power"};

	return names[type];
}
