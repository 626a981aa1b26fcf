/* The counter registers: that they exist, how wide they are, and what a write does. */
#include "harness/check.h"
#include "pmu/bare/counters.h"

#define SIGN_BIT     BIT(31)
#define WIDE_PATTERN 0xa5c3a5c35a3c5a3c

/* Each counter's mark is different, and is positive so that sign extension leaves it alone. */
static uint64_t mark_of(unsigned counter)
{
	return (0x12345600 + counter) & counter_mask(counter);
}

/* Each counter that CPUID lists is a register of its own; Linux schedules events on all of them. */
static void counters_exist(struct check *check)
{
	uint64_t listed = this_pmu()->caps.counters & ~this_boot()->reclaimed;
	uint64_t holding = 0;

	for_each_bit(counter, listed)
		counter_write(counter, mark_of(counter));
	for_each_bit(counter, listed) {
		uint64_t value = counter_read(counter);

		subject(check, "counter=%s", counter_name(counter));
		if (expect_bits(check, "value read back", value, mark_of(counter)))
			holding |= BIT(counter);
	}
	subject(check, "%s", "");
	record(check, "listed=0x%lx holding=0x%lx", listed, holding);
	if (holding != listed)
		finding(check, "dead-counters", "dead=%#lx holds_value=0", listed & ~holding);
}
REQUIREMENT(counters_exist, registers, NEEDS_COUNTERS,
	    "Each enumerated counter holds its own value",
	    "SDM, CPUID leaves 0AH and 23H; APM, Performance Monitoring Counters");

/* Linux loads minus the period and takes the enumerated top bit as the sign. */
static void counter_width(struct check *check)
{
	for_each_bit(counter, this_pmu()->usable) {
		counter_write(counter, UINT64_MAX);

		uint64_t ones = counter_read(counter);

		subject(check, "counter=%s", counter_name(counter));
		record(check, "width=%u", count_bits(ones));
		expect_bits(check, "all ones read back", ones, counter_mask(counter));
	}
}
REQUIREMENT(counter_width, registers, NEEDS_COUNTERS, "Counters are as wide as enumerated",
	    "SDM, CPUID leaf 0AH; Linux, x86_perf_event_set_period()");

/* SDM: a write to IA32_PMCx ignores EDX and copies bit 31 upwards. */
static void counter_sign_extension(struct check *check)
{
	const uint64_t ignored = (uint64_t)0x5a << 32;
	uint64_t counters = this_pmu()->usable & MASK(CLASSIC_GENERAL_COUNTERS);

	if (!counters)
		skip(check, "no general counter holds a value");
	for_each_bit(counter, counters) {
		uint64_t mark = mark_of(counter);

		pmu_write(IA32_PMC(counter), ignored | mark);
		uint64_t positive = counter_read(counter);

		pmu_write(IA32_PMC(counter), ignored | SIGN_BIT | mark);
		uint64_t negative = counter_read(counter);

		subject(check, "counter=%s", counter_name(counter));
		record(check, "positive=%#lx negative=%#lx", positive, negative);
		expect_bits(check, "positive value", positive, mark);
		expect_bits(check, "negative value", negative,
			    (-SIGN_BIT | mark) & counter_mask(counter));
	}
}
REQUIREMENT(counter_sign_extension, registers, NEEDS_COUNTERS | NEEDS_INTEL_INTERFACE,
	    "A write to IA32_PMCx is sign-extended from bit 31",
	    "SDM, Architectural Performance Monitoring Version 1 Facilities");

static bool extends_sign(unsigned counter)
{
	counter_write(counter, SIGN_BIT);
	return counter_read(counter) == (-SIGN_BIT & counter_mask(counter));
}

/*
 * SDM: IA32_A_PMCx and the fixed counters take every bit, as all of AMD's counters do. KVM once
 * treated a fixed counter like IA32_PMCx: it kept 32 bits of a write, and copied bit 31 upwards.
 */
static void counter_full_width(struct check *check)
{
	uint64_t tried = 0;
	uint64_t extending = 0;

	for_each_bit(counter, this_pmu()->usable) {
		if (!counter_takes_full_width(counter))
			continue;
		tried |= BIT(counter);
		counter_write(counter, WIDE_PATTERN);
		subject(check, "counter=%s", counter_name(counter));
		if (!expect_bits(check, "value read back", counter_read(counter),
				 WIDE_PATTERN & counter_mask(counter)) &&
		    extends_sign(counter))
			extending |= BIT(counter);
	}
	subject(check, "%s", "");
	if (extending && extending == (tried & FIXED_COUNTERS) && is_guest())
		finding(check, "kvm-fixed-write-truncated", "sign_extended=%#lx", extending);
	if (tried)
		record(check, "counters=%#lx", tried);
	else
		skip(check, "no full-width writes");
}
REQUIREMENT(counter_full_width, registers, NEEDS_COUNTERS, "Full-width writes set every bit",
	    "SDM, Full-Width Writes to Performance Counter Registers; Linux, events/amd/core.c");

/* The second value differs in the ring bits, so that it is a legal select and a positive count. */
static void expect_one_register(struct check *check, uint32_t older, uint32_t newer, uint64_t value)
{
	uint64_t second = (value ^ BOTH_RINGS) & (SIGN_BIT - 1);

	pmu_write(newer, value);
	expect_bits(check, "read at the older address", pmu_read(older), value);
	pmu_write(older, second);
	expect_bits(check, "read at the newer address", pmu_read(newer), second);
}

static uint32_t older_address(unsigned counter)
{
	if (is_fixed(counter))
		return IA32_FIXED_CTR(counter - FIRST_FIXED);
	return is_amd() ? AMD_PERF_LEGACY_CTR(counter) : IA32_PMC(counter);
}

/*
 * AMD's four legacy counters are the first four of the six, and Intel's version 6 does likewise.
 * Before that, Intel's full-width addresses are aliases of the general counters alone.
 */
static void counter_aliases(struct check *check)
{
	uint64_t aliased = is_amd() ? MASK(AMD_LEGACY_COUNTERS)
				    : MASK(CLASSIC_GENERAL_COUNTERS) | MASK(CLASSIC_FIXED_COUNTERS)
									       << FIRST_FIXED;
	uint64_t select = this_pmu()->caps.events[EVENT_INSTRUCTIONS].code | RING3;
	bool has_aliases = this_pmu()->caps.has_counter_aliases;

	if (!has_aliases && (is_amd() || !this_pmu()->caps.full_width_writes)) {
		skip(check, "the counters have one address each");
		return;
	}
	aliased &= this_pmu()->usable & (has_aliases ? UINT64_MAX : GENERAL_COUNTERS);
	if (!aliased)
		skip(check, "no counter with two addresses is free");
	record(check, "counters=%#lx", aliased);
	for_each_bit(counter, aliased) {
		subject(check, "counter=%s", counter_name(counter));
		expect_one_register(check, older_address(counter), counter_msr(counter),
				    (WIDE_PATTERN + counter) & counter_mask(counter));
		if (is_fixed(counter) || !has_aliases)
			continue;
		expect_one_register(
			check, is_amd() ? AMD_PERF_LEGACY_CTL(counter) : IA32_PERFEVTSEL(counter),
			select_msr(counter), select);
		pmu_write(select_msr(counter), 0);
	}
}
REQUIREMENT(counter_aliases, registers, NEEDS_COUNTERS,
	    "A counter's older and newer addresses are one register",
	    "APM, Performance Monitoring Counters; Linux, intel_pmu_v6_addr_offset()");
