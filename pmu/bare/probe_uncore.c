/* Tries AMD's shared counters: data fabric, last-level cache, memory controllers. */
#include "arch/x86/cpu.h"
#include "lib/format.h"
#include "pmu/bare/pmu.h"
#include "pmu/uncore_events.h"
#include "pmu/workloads.h"

/* In each bank, counter n has its control at base + 2n and its count after that. */
#define AMD_LLC_PERF_CTL 0xc0010230
#define AMD_DF_PERF_CTL	 0xc0010240
#define AMD_UMC_PERF_CTL 0xc0010800

#define MAX_CACHES 8

#define DF_COUNTERS 4
#define L2_COUNTERS 4
#define L3_COUNTERS 6
#define UMC_CTL_EN  BIT(31)

#define PROBE_VALUE 0x5aa55aa5
#define WALK_LINES  1024
#define WALKS	    8

struct bank {
	uint32_t base;
	unsigned counters;
	uint64_t enable;
	uint64_t event;
	/* This is added for each further counter, to cover several channels. */
	uint64_t event_step;
	bool may_count_nothing;
	unsigned peers; /* This many counters in a row see the same traffic, or all if 0. */
};

static char walked[WALK_LINES * CACHE_LINE_SIZE] ALIGNED(CACHE_LINE_SIZE);

/* The first three fields are sets of the bank's counters. */
struct tried {
	uint64_t in_use, holding, counting;
	uint64_t most;
};

static uint64_t event_for(const struct bank *bank, unsigned n)
{
	return bank->event + bank->event_step * (n % DF_CHANNELS_TRIED);
}

static void try_counter(const struct bank *bank, unsigned n, uint64_t event, struct tried *tried)
{
	uint32_t control = bank->base + 2 * n;
	uint32_t count = control + 1;
	uint64_t saved_control = pmu_read(control);

	if (saved_control & bank->enable) {
		tried->in_use |= BIT(n);
		return;
	}
	uint64_t saved_count = pmu_read(count);

	pmu_write(count, PROBE_VALUE);
	tried->holding |= pmu_read(count) == PROBE_VALUE ? BIT(n) : 0;
	pmu_write(count, 0);
	pmu_write(control, event | bank->enable);
	for (unsigned walk = 0; walk < WALKS; walk++)
		work_memory(WALK_LINES, (uintptr_t)walked);

	uint64_t counted = pmu_read(count) & MASK(AMD_COUNTER_WIDTH);

	pmu_write(control, saved_control);
	pmu_write(count, saved_count);
	tried->counting |= counted ? BIT(n) : 0;
	tried->most = MAX(tried->most, counted);
}

/*
 * Counters that see the same traffic are each other's control: once an event has moved one of them,
 * it must move them all. Where it moved none, they can only be asked to hold a value.
 */
static uint64_t dead_among(const struct bank *bank, uint64_t peers, struct tried *tried)
{
	peers &= MASK(bank->counters) & ~tried->in_use;
	if (!(peers & tried->counting))
		return peers & ~tried->holding;

	uint64_t event = event_for(bank, next_bit(peers & tried->counting, 0));

	for_each_bit(n, peers & ~tried->counting)
		try_counter(bank, n, event, tried);
	return peers & ~tried->counting;
}

static void try_bank(struct unit *unit, struct bank bank)
{
	/* CPUID may show one instance as several, so no two CPUs try a bank at the same time. */
	static bool busy;
	unsigned peers = bank.peers ?: bank.counters;
	struct tried tried = {0};
	uint64_t dead = 0;

	format(unit->layout, sizeof(unit->layout), "counters=%u", bank.counters);
	while (__atomic_test_and_set(&busy, __ATOMIC_ACQUIRE))
		cpu_pause();
	for (unsigned n = 0; n < bank.counters && !this_pmu()->fault.msr; n++)
		try_counter(&bank, n, event_for(&bank, n), &tried);
	for (unsigned first = 0; first < bank.counters && !this_pmu()->fault.msr; first += peers)
		dead |= dead_among(&bank, MASK(peers) << first, &tried);
	__atomic_clear(&busy, __ATOMIC_RELEASE);
	if (unit_faulted(unit))
		return;
	format(unit->evidence, sizeof(unit->evidence),
	       "in_use=%u holding=%u ~counting=%u ~counted=%lu", count_bits(tried.in_use),
	       count_bits(tried.holding), count_bits(tried.counting), tried.most);
	if (tried.in_use == MASK(bank.counters))
		unit_conclude(unit, UNIT_UNSUPPORTED, "firmware uses all its counters");
	else if (!tried.counting && !(bank.may_count_nothing && tried.holding))
		unit_conclude(unit, UNIT_STUCK, "no counter moves while memory is read");
	else if (dead)
		unit_conclude(unit, UNIT_STUCK, "%u of its %u counters do not work (mask %#lx)",
			      count_bits(dead), bank.counters, dead);
}

static bool has_topology(void)
{
	return is_amd() && cpuid(LEAF_AMD_FEATURES, 0).ecx & AMD_ECX_TOPOLOGY;
}

/* Each node has its own fabric and memory controllers. */
static uint32_t node_id(void)
{
	return has_topology() ? bits(cpuid(LEAF_AMD_TOPOLOGY, 0).ecx, 7, 0) : 0;
}

/* The CPUs of one cache have APIC ids that differ only in their low bits. */
static uint32_t last_cache_id(void)
{
	unsigned sharing = 0;
	unsigned shift = 0;

	for (unsigned index = 0; has_topology() && index < MAX_CACHES; index++) {
		uint32_t cache = cpuid(LEAF_AMD_CACHES, index).eax;

		if (!bits(cache, 4, 0))
			break;
		sharing = bits(cache, 25, 14) + 1;
	}
	while (BIT(shift) < sharing)
		shift++;
	return sharing ? cpu_apic_id(cpu_index()) >> shift : node_id();
}

static bool listed(struct unit *unit, bool present, const char *what)
{
	if (!is_amd())
		unit_conclude(unit, UNIT_ABSENT, "only AMD has this unit");
	else if (!present)
		unit_conclude(unit, UNIT_ABSENT, "CPUID lists no %s counters", what);
	return unit->state != UNIT_ABSENT;
}

/* Returns zeros on a CPU without PerfMonV2. */
static struct cpuid perfmon_v2(void)
{
	struct cpuid leaf = cpuid(LEAF_AMD_PERFMON, 0);

	return leaf.eax & AMD_PERFMON_EAX_V2 ? leaf : (struct cpuid){0};
}

static void probe_df(struct unit *unit)
{
	unsigned v2_counters = bits(perfmon_v2().ebx, 15, 10);
	struct uncore_event event = df_event(&this_pmu()->cpu, cpuid);
	struct bank bank = {AMD_DF_PERF_CTL,	v2_counters ? v2_counters : DF_COUNTERS,
			    EVTSEL_EN,		event.code,
			    event.channel_step, .may_count_nothing = true};

	if (!listed(unit, cpuid(LEAF_AMD_FEATURES, 0).ecx & AMD_ECX_PERF_CTR_NB,
		    "data fabric or northbridge"))
		return;
	try_bank(unit, bank);
}
UNIT_DRIVER(df, .instance = node_id, .probe = probe_df);

static void probe_l3(struct unit *unit)
{
	struct bank bank = {AMD_LLC_PERF_CTL, L3_COUNTERS, EVTSEL_EN,
			    .event = l3_event(&this_pmu()->cpu)};

	if (!listed(unit, cpuid(LEAF_AMD_FEATURES, 0).ecx & AMD_ECX_PERF_CTR_LLC,
		    "last-level cache"))
		return;
	if (!runs_on(UARCH_ANY_ZEN))
		bank.counters = L2_COUNTERS;
	try_bank(unit, bank);
}
UNIT_DRIVER(l3, .instance = last_cache_id, .probe = probe_l3);

static void probe_umc(struct unit *unit)
{
	struct cpuid leaf = perfmon_v2();
	struct bank bank = {AMD_UMC_PERF_CTL, bits(leaf.ebx, 21, 16), UMC_CTL_EN,
			    .event = UMC_MEMORY_CLOCKS};

	bank.peers = bank.counters / MAX(count_bits(leaf.ecx), 1);
	if (listed(unit, bank.counters && leaf.ecx, "memory controller"))
		try_bank(unit, bank);
	if (unit->state != UNIT_ABSENT)
		format(unit->layout, sizeof(unit->layout), "counters=%u controllers=%u",
		       bank.counters, count_bits(leaf.ecx));
}
UNIT_DRIVER(umc, .instance = node_id, .probe = probe_umc);
