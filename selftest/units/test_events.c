/* Where events are placed on CPUs that the emulator has no such events for. */
#include "pmu/capabilities.c"
#include "pmu/events.c"
#include "pmu/microarchitecture.c"
#include "unit.h"

static uint32_t absent_events, own_events;

/* Intel's version 4 with 4 + 3 counters, and AMD's six core counters. */
static struct cpuid read_leaf(uint32_t leaf, uint32_t subleaf)
{
	if (own_events && leaf == LEAF_FEATURES && subleaf == 1)
		return (struct cpuid){.eax = FEATURES1_EAX_PERFMON_EXT};
	if (leaf == LEAF_PERFMON_EXT)
		return (struct cpuid){.eax = subleaf ? own_events : BIT(3)};
	if (leaf == LEAF_PERFMON)
		return (struct cpuid){.eax = 0x07300404, .ebx = absent_events, .edx = 0x603};
	return (struct cpuid){.ecx = leaf == LEAF_AMD_FEATURES ? AMD_ECX_PERF_CTR_CORE : 0};
}

static struct event_machine machine_of(enum vendor vendor, unsigned family, unsigned model)
{
	static struct identity cpu;
	static struct capabilities caps;

	cpu = (struct identity){.vendor = vendor, .family = family, .model = model};
	caps = capabilities_decode(&cpu, read_leaf);
	return (struct event_machine){&cpu, &caps};
}

static void test_intel(void)
{
	struct event_machine haswell = machine_of(VENDOR_INTEL, 6, 0x3c);

	EXPECT_EQ(place_raw_event(haswell, 0x0148).counters, BIT(2));
	EXPECT_EQ(place_raw_event(haswell, 0x1000148).counters, BIT(2));
	EXPECT_EQ(place_raw_event(haswell, 0x0248).counters, 0xf);
	EXPECT_EQ(place_raw_event(haswell, 0x01c0).counters, BIT(1));
	EXPECT_EQ(place_raw_event(haswell, 0x0300).counters, BIT(FIRST_FIXED + 2));
	EXPECT_EQ(place_raw_event(haswell, 0x0400).counters, 0);
	EXPECT(place_raw_event(haswell, 0x00c4).exact && !place_raw_event(haswell, 0x003c).exact);
	EXPECT_EQ(place_generic_event(haswell, "cache-misses").code, 0x412e);
	EXPECT_EQ(place_generic_event(haswell, "ref-cycles").counters, BIT(FIRST_FIXED + 2));
	EXPECT_EQ(place_generic_event(haswell, "stalled-cycles-backend").counters, 0);
	absent_events = BIT(4);
	haswell = machine_of(VENDOR_INTEL, 6, 0x3c);
	EXPECT_EQ(place_generic_event(haswell, "cache-misses").counters, 0);
	EXPECT_EQ(place_generic_event(haswell, "branch-misses").code, 0x00c5);
	EXPECT_EQ(place_raw_event(machine_of(VENDOR_INTEL, 6, 0x5e), 0x0148).counters, 0xf);
	/* Panther Lake has Lion Cove's limits. */
	EXPECT_EQ(place_raw_event(machine_of(VENDOR_INTEL, 6, 0xcc), 0x0148).counters, BIT(2));

	/* Leaf 0xA has only the events that all core types share. */
	own_events = BIT(4);
	EXPECT_EQ(place_generic_event(machine_of(VENDOR_INTEL, 6, 0xbd), "cache-misses").code,
		  0x412e);
	own_events = 0;
}

static void test_amd(void)
{
	struct event_machine machine = machine_of(VENDOR_AMD, 0x15, 0x02);

	EXPECT_EQ(place_generic_event(machine, "cycles").counters, 0x7);
	EXPECT_EQ(place_generic_event(machine, "cache-misses").code, 0x077e);
	EXPECT_EQ(place_raw_event(machine, 0xff03).counters, BIT(3));
	EXPECT_EQ(place_raw_event(machine, 0xff03).partner, 0);

	machine = machine_of(VENDOR_AMD, 0x19, 0x21);
	EXPECT_EQ(place_raw_event(machine, 0xff03).counters, 0x15);
	EXPECT_EQ(place_raw_event(machine, 0xff03).partner, 0xf000000ff);
	EXPECT_EQ(place_raw_event(machine, 0x0100).counters, 0x3f);
	EXPECT_EQ(place_generic_event(machine, "cache-misses").code, 0x0964);
	EXPECT_EQ(place_generic_event(machine, "ref-cycles").counters, 0);
	EXPECT_EQ(place_generic_event(machine_of(VENDOR_AMD, 0x19, 0x61), "ref-cycles").code,
		  0x100000120);
}

static bool needs_second(unsigned model, uint64_t code)
{
	return needs_second_register(machine_of(VENDOR_INTEL, 6, model).cpu, code);
}

static void test_second_registers(void)
{
	EXPECT(needs_second(0x2c, 0x100b) && needs_second(0x3c, 0x10001b7));
	EXPECT(needs_second(0x5e, 0x01c6) && !needs_second(0x3c, 0x01c6));
	EXPECT(needs_second(0x8f, 0x012a) && needs_second(0xad, 0x03c6));
	EXPECT(needs_second(0x5c, 0x02b7) && !needs_second(0x5c, 0x01cd));
	EXPECT(!needs_second(0x0f, 0x01cd) && !needs_second(0x8f, 0x00c0));
	EXPECT(!needs_second_register(machine_of(VENDOR_AMD, 0x16, 0).cpu, 0x01b7));
}

int main(void)
{
	test_second_registers();
	test_intel();
	test_amd();
	/* On this Zhaoxin, the code of a fixed counter is that of branches. */
	EXPECT_EQ(place_raw_event(machine_of(VENDOR_ZHAOXIN, 7, 0x1b), 0x0700).counters, 0xf);
	return 0;
}
