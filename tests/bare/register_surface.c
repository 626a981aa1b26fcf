/*
 * Every register of the core PMU, one bit at a time, and the neighbours that CPUID does not list.
 * Only PMU registers are written, while no counter runs, and each gets its value back.
 *
 * The SDM has WRMSR raise #GP for a reserved bit, but models differ in what they reserve, and most
 * hypervisors are lax. KVM's source says which bits it refuses or drops, so only there is that
 * required. Elsewhere it is recorded.
 */
#include "arch/x86/msr.h"
#include "harness/check.h"
#include "lib/sentence.h"
#include "pmu/bare/counters.h"
#include "pmu/bare/pebs_buffer.h"

/* Sets of one register's bits. */
struct promise {
	uint64_t holds;	  /* These bits read back. */
	uint64_t takes;	  /* A write of these does not fault. */
	uint64_t refuses; /* Under KVM, a write of these faults. */
	uint64_t drops;	  /* Under KVM, these do not read back. */
	uint64_t tried;	  /* These are tried too, and only recorded. */
};

struct place {
	const char *name;
	unsigned counter; /* or NO_COUNTER */
	uint32_t msr;
	struct promise promise;
};

#define MAX_PLACES (2 * MAX_COUNTERS + 9)

struct places {
	unsigned count;
	struct place items[MAX_PLACES];
};

struct sweep {
	uint64_t refused, held;
	/* Writing each of these bits changed another bit, or faulted and yet took effect. */
	uint64_t disturbing;
};

#define SELECT_EVENT_AND_UMASK MASK(16)
#define SELECT_GATES	       (BOTH_RINGS | EVTSEL_INT | EVTSEL_EN)
/* Branch counters, EQ and the second unit mask, which came with later versions. */
#define SELECT_LATER_FIELDS (BIT(35) | BIT(36) | MASK(8) << 40)
/* The bits above these name events of other units, which vary by model. */
#define STATUS_OF_COUNTERS MASK(54)
/* These bits lie between the load-latency bits and those of the record's format. */
#define PEBS_ENABLE_RESERVED (MASK(20) << 40)
/* These bits say whether there is a PMU, BTS and PEBS. */
#define MISC_ENABLE_OF_PMU (MISC_ENABLE_PERFMON | BIT(11) | BIT(12))
/*
 * An address with one of the low bits is canonical under any paging, and with one of the high bits
 * under none.
 */
#define LOW_ADDRESS_BITS  (BIT(12) | BIT(31) | BIT(32) | BIT(46))
#define HIGH_ADDRESS_BITS (BIT(57) | BIT(63))

static const struct capabilities *caps(void)
{
	return &this_pmu()->caps;
}

static uint64_t perf_capabilities(void)
{
	return caps()->has_perf_capabilities ? pmu_read(IA32_PERF_CAPABILITIES) : 0;
}

static bool offers_any_thread(void)
{
	return caps()->version >= 3 && !(cpuid(LEAF_PERFMON, 0).edx & PERFMON_EDX_NO_ANY_THREAD);
}

/* KVM takes the bits of TSX if its host has that, whatever the guest's CPUID. */
static bool host_may_have_tsx(void)
{
	return strcmp(option_text("host.tsx") ?: "1", "0") != 0;
}

/* Xen refuses the events that are not on its list, and any hypervisor may refuse a qualifier. */
static struct promise select_promise(uint64_t offered)
{
	uint64_t common = SELECT_EVENT_AND_UMASK | SELECT_GATES | EVTSEL_EDGE | EVTSEL_INV |
			  EVTSEL_CMASK(runs_on(UARCH(K8)) ? 3 : 0xff);
	struct promise promise = {.tried = UINT64_MAX};

	if (is_amd()) {
		promise.holds = common | (runs_on(UARCH(K8)) ? 0 : EVTSEL_EVENT_HIGH);
		promise.drops = ~(common | EVTSEL_CMASK(0xff) | EVTSEL_EVENT_HIGH |
				  EVTSEL_GUEST_ONLY | EVTSEL_HOST_ONLY);
	} else {
		promise.holds = common | (is_under_kvm() ? EVTSEL_PIN_CONTROL : 0);
		promise.refuses = ~(
			promise.holds | (host_may_have_tsx() ? EVTSEL_IN_TX | EVTSEL_IN_TXCP : 0) |
			(offers_any_thread() ? EVTSEL_ANY_THREAD : 0) |
			(offered & PERF_CAPABILITIES_PEBS_BASELINE ? EVTSEL_ADAPTIVE : 0) |
			(caps()->version >= 5 ? SELECT_LATER_FIELDS : 0));
	}
	if (is_guest() && !is_under_kvm())
		promise.holds &= SELECT_GATES;
	return promise;
}

static struct promise fixed_control_promise(uint64_t offered)
{
	uint64_t needed = FIXED_CTRL_OS | FIXED_CTRL_USR | FIXED_CTRL_PMI;
	uint64_t possible = needed | (offers_any_thread() ? FIXED_CTRL_ANY_THREAD : 0) |
			    (offered & PERF_CAPABILITIES_PEBS_BASELINE ? FIXED_CTRL_ADAPTIVE : 0);
	struct promise promise = {.refuses = UINT64_MAX};

	for_each_bit(fixed, caps()->counters >> FIRST_FIXED) {
		promise.holds |= needed << fixed * FIXED_CTRL_BITS;
		promise.refuses &= ~(possible << fixed * FIXED_CTRL_BITS);
	}
	return promise;
}

static void add(struct places *places, const char *name, unsigned counter, uint32_t msr,
		struct promise promise)
{
	places->items[places->count++] = (struct place){name, counter, msr, promise};
}

/* The bits of a count within its width are left to counter_width and counter_full_width. */
static void add_counters(struct places *places, uint64_t offered)
{
	struct promise of_select = select_promise(offered);

	for_each_bit(counter, this_pmu()->usable & GENERAL_COUNTERS)
		add(places, "select", counter, select_msr(counter), of_select);
	for_each_bit(counter, this_pmu()->usable) {
		uint64_t above = ~counter_mask(counter);

		if (counter_takes_full_width(counter))
			add(places, is_fixed(counter) ? "fixed_counter" : "counter", counter,
			    counter_msr(counter),
			    (struct promise){.takes = is_amd() && is_under_kvm() ? above : 0,
					     .refuses = is_amd() || is_fixed(counter) ? 0 : above,
					     .drops = above});
	}
}

/* KVM follows AMD's cores, which ignore the bits that they do not know. */
static void add_amd_globals(struct places *places)
{
	const struct global_registers *global = &caps()->global;
	uint64_t others = ~caps()->counters;

	add(places, "global_control", NO_COUNTER, global->control,
	    (struct promise){caps()->counters, is_under_kvm() ? others : 0, .drops = others});
	add(places, "status_reset", NO_COUNTER, global->status_reset,
	    (struct promise){.takes = is_under_kvm() ? UINT64_MAX : caps()->counters,
			     .drops = UINT64_MAX});
	add(places, "status", NO_COUNTER, global->status,
	    (struct promise){.takes = is_under_kvm() ? BIT(0) : 0, .drops = BIT(0)});
}

static void add_intel_globals(struct places *places, uint64_t offered)
{
	const struct global_registers *global = &caps()->global;
	uint64_t others = ~caps()->counters &
			  ~(offered & PERF_CAPABILITIES_METRICS ? GLOBAL_CTRL_EN_METRICS : 0);
	bool has_flags = this_pmu()->cpu.vendor == VENDOR_INTEL && (!is_guest() || is_under_kvm());
	uint64_t flags = has_flags ? GLOBAL_STATUS_DS_BUFFER | GLOBAL_STATUS_COND_CHGD : 0;

	if (caps()->fixed_count)
		add(places, "fixed_control", NO_COUNTER, IA32_FIXED_CTR_CTRL,
		    fixed_control_promise(offered));
	add(places, "global_control", NO_COUNTER, global->control,
	    (struct promise){.holds = caps()->counters, .refuses = others, .tried = UINT64_MAX});
	add(places, "status_reset", NO_COUNTER, global->status_reset,
	    (struct promise){.takes = caps()->counters | flags,
			     .refuses = others & STATUS_OF_COUNTERS,
			     .tried = UINT64_MAX});
	add(places, "status", NO_COUNTER, global->status, (struct promise){.refuses = BIT(0)});
}

/*
 * Each bit is flipped from the register's present value. A write-only register may fault on a read,
 * and is then taken for 0. Of a row of refused writes, only the last is read back, since in a guest
 * each access is an exit.
 */
static struct sweep sweep(uint32_t msr, uint64_t bits)
{
	struct sweep seen = {0};
	uint64_t original;
	uint64_t now;

	msr_read(msr, &original);

	uint64_t latest = original;

	for_each_bit(bit, bits) {
		bool taken = msr_write(msr, original ^ BIT(bit));

		seen.refused |= taken ? 0 : BIT(bit);
		if (!taken && next_bit(bits, bit + 1) < 64)
			continue;
		msr_read(msr, &now);
		seen.held |= taken ? (now ^ original) & BIT(bit) : 0;
		if (taken ? (now ^ original) & ~BIT(bit) : now ^ latest)
			seen.disturbing |= BIT(bit);
		latest = now;
	}
	if (latest != original)
		pmu_write(msr, original);
	return seen;
}

/* KVM lets a guest change these read-only bits up to Linux 5.19, and none of them since. */
static struct promise misc_enable_promise(void)
{
	bool guards_any = sweep(IA32_MISC_ENABLE, MISC_ENABLE_OF_PMU).held != MISC_ENABLE_OF_PMU;

	return (struct promise){.drops = guards_any ? MISC_ENABLE_OF_PMU : 0,
				.tried = MISC_ENABLE_OF_PMU};
}

static void add_intel_others(struct places *places)
{
	if (is_under_kvm())
		add(places, "misc_enable", NO_COUNTER, IA32_MISC_ENABLE, misc_enable_promise());
	add(places, "debugctl", NO_COUNTER, IA32_DEBUGCTL,
	    (struct promise){.tried = DEBUGCTL_FREEZE_LBRS_ON_PMI | DEBUGCTL_FREEZE_ON_PMI |
				      DEBUGCTL_FREEZE_WHILE_SMM});
	if (caps()->has_perf_capabilities)
		add(places, "capabilities", NO_COUNTER, IA32_PERF_CAPABILITIES,
		    (struct promise){.refuses = PERF_CAPABILITIES_FW_WRITE});
	if (this_pmu()->units[UNIT_PEBS].state != UNIT_WORKING)
		return;
	add(places, "pebs_enable", NO_COUNTER, IA32_PEBS_ENABLE,
	    (struct promise){.holds = is_under_kvm() ? pebs_counters() & GENERAL_COUNTERS : 0,
			     .refuses =
				     (~caps()->counters & GENERAL_COUNTERS) | PEBS_ENABLE_RESERVED,
			     .tried = caps()->counters});
	add(places, "ds_area", NO_COUNTER, IA32_DS_AREA,
	    (struct promise){.holds = LOW_ADDRESS_BITS, .refuses = HIGH_ADDRESS_BITS});
}

/* The registers that all counters share are left alone while firmware uses one. */
static void find_places(struct places *places)
{
	uint64_t offered = perf_capabilities();

	places->count = 0;
	add_counters(places, offered);
	if (this_boot()->reclaimed)
		return;
	if (caps()->global.control && is_amd())
		add_amd_globals(places);
	else if (caps()->global.control)
		add_intel_globals(places, offered);
	if (this_pmu()->cpu.vendor == VENDOR_INTEL)
		add_intel_others(places);
}

static void name_place(struct check *check, const struct place *place, bool with_counter)
{
	if (with_counter && place->counter != NO_COUNTER)
		subject(check, "register=%s counter=%s", place->name, counter_name(place->counter));
	else
		subject(check, "register=%s", place->name);
}

/* A bank's first register gets a record. Any other gets one only if it behaves differently. */
static void sweep_all(struct check *check, uint64_t (*bits_of)(const struct promise *),
		      void (*judge)(struct check *, const struct promise *, const struct sweep *))
{
	struct places places;
	struct sweep first = {0};

	find_places(&places);
	for (unsigned i = 0; i < places.count; i++) {
		const struct place *place = &places.items[i];
		uint64_t bits = bits_of(&place->promise);
		bool is_first = !i || strcmp(place->name, places.items[i - 1].name) != 0;

		if (!bits)
			continue;

		struct sweep seen = sweep(place->msr, bits);

		name_place(check, place, !is_first);
		if (is_first)
			first = seen;
		if (is_first || seen.refused != first.refused || seen.held != first.held)
			record(check, "faults=%d refused=0x%lx held=0x%lx", seen.refused != 0,
			       seen.refused, seen.held);
		name_place(check, place, true);
		judge(check, &place->promise, &seen);
	}
}

static uint64_t defined_of(const struct promise *promise)
{
	return promise->holds;
}

static void judge_defined(struct check *check, const struct promise *promise,
			  const struct sweep *seen)
{
	expect_bits(check, "defined bits that fault", seen->refused, 0);
	expect_bits(check, "defined bits that do not read back",
		    promise->holds & ~seen->refused & ~seen->held, 0);
	expect_bits(check, "bits that change others", seen->disturbing & ~seen->refused, 0);
}

static void defined_bits(struct check *check)
{
	sweep_all(check, defined_of, judge_defined);
	if (!check->expectations)
		skip(check, "no control register is free");
}
REQUIREMENT(defined_bits, registers, NEEDS_COUNTERS,
	    "Each defined bit of each control register can be written alone, and reads back",
	    "SDM, Architectural Performance Monitoring; APM, PerfEvtSel; Linux, events/");

static uint64_t others_of(const struct promise *promise)
{
	return (promise->takes | promise->refuses | promise->drops | promise->tried) &
	       ~promise->holds;
}

static void judge_others(struct check *check, const struct promise *promise,
			 const struct sweep *seen)
{
	expect_bits(check, "legal bits that fault", seen->refused & promise->takes, 0);
	expect_bits(check, "refused bits that act", seen->refused & seen->disturbing, 0);
	if (!is_under_kvm())
		return;
	expect_bits(check, "reserved bits that are taken", promise->refuses & ~seen->refused, 0);
	expect_bits(check, "bits that should not read back", seen->held & promise->drops, 0);
}

static void reserved_bits(struct check *check)
{
	sweep_all(check, others_of, judge_others);
	if (!check->expectations)
		skip(check, "no register with reserved bits is free");
}
REQUIREMENT(reserved_bits, registers, NEEDS_COUNTERS,
	    "A write that faults changes nothing; under KVM, reserved bits fault or are dropped",
	    "SDM and APM, WRMSR; Linux, kvm_pmu_set_msr()");

/* No CPU or hypervisor has this MSR. With kvm.ignore_msrs=1 it reads as 0, like any unknown one. */
#define UNKNOWN_MSR 0x1fff
#define MARK	    0x12345600

struct neighbour {
	const char *name; /* The name begins with next_ for the address after a bank's last. */
	uint32_t msr;
	bool is_listed;
	bool may_read_zero; /* KVM has long read this as 0, for guests that assume a PMU. */
};

/* The marks reveal an unlisted address that leads to a listed register. */
static void mark_registers(void)
{
	for_each_bit(counter, this_pmu()->usable) {
		counter_write(counter, MARK + counter);
		if (counters_for(EVENT_INSTRUCTIONS) & BIT(counter))
			counter_select(counter, EVENT_INSTRUCTIONS, RING3);
	}
}

static void read_neighbours(struct check *check, const struct neighbour *neighbours, size_t count)
{
	struct sentence answers = {0};
	uint64_t value;
	bool unknown_faults = !msr_read(UNKNOWN_MSR, &value);

	mark_registers();
	for (const struct neighbour *each = neighbours; each < neighbours + count; each++) {
		bool answered = msr_read(each->msr, &value);
		const char *answer = !answered ? "faults" : value ? "value" : "zero";

		say(&answers, " %s=%s", each->name,
		    each->is_listed && answered ? "listed" : answer);
		if (each->is_listed)
			continue;
		subject(check, "msr=%#x", each->msr);
		if (starts_with(each->name, "next_"))
			expect_eq(check, "reads a listed counter", value - MARK < MAX_COUNTERS,
				  false);
		if (is_under_kvm() && (value || (unknown_faults && !each->may_read_zero)))
			expect_word(check, "answer", answer, "faults");
	}
	subject(check, "%s", "");
	record(check, "unknown=%s%s", unknown_faults ? "faults" : "zero", answers.text);
}

static void read_amd_neighbours(struct check *check)
{
	bool has_global = caps()->global.control;
	const struct neighbour neighbours[] = {
		{"next_legacy", AMD_PERF_LEGACY_CTR(AMD_LEGACY_COUNTERS), false, false},
		{"extended", AMD_PERF_CTR(0), caps()->has_counter_aliases, true},
		{"next_select", AMD_PERF_CTL(caps()->general_count), false, !has_global},
		{"next_counter", AMD_PERF_CTR(caps()->general_count), false, !has_global},
		{"status", AMD_PERF_GLOBAL_STATUS, has_global, false},
		{"global_control", AMD_PERF_GLOBAL_CTL, has_global, false},
		{"status_reset", AMD_PERF_GLOBAL_STATUS_CLR, has_global, false},
		{"status_set", AMD_PERF_GLOBAL_STATUS_SET, has_global, false},
		{"next_global", AMD_PERF_GLOBAL_STATUS_SET + 1, false, false},
		{"intel_counter", IA32_PMC(0), false, true},
	};

	read_neighbours(check, neighbours, ARRAY_SIZE(neighbours));
}

static void read_intel_neighbours(struct check *check)
{
	unsigned general = first_counter(~caps()->counters);
	unsigned fixed = first_counter(~caps()->counters >> FIRST_FIXED);
	uint64_t offered = perf_capabilities();
	struct cpuid leaf = cpuid(LEAF_PERFMON, 0);
	bool has_lbr = offered & PERF_CAPABILITIES_LBR_FORMAT;
	unsigned depth = has_lbr ? this_pmu()->lbr.depth : 0;
	const struct neighbour neighbours[] = {
		{"next_counter", IA32_PMC(general), false, general < 2},
		{"next_select", IA32_PERFEVTSEL(general), false, general < 2},
		{"next_full_width", IA32_A_PMC(general), false, false},
		{"next_fixed", IA32_FIXED_CTR(fixed), false, false},
		{"full_width", IA32_A_PMC(0), caps()->full_width_writes, false},
		{"alias", IA32_PMC_GP_CTR(0), caps()->has_counter_aliases, false},
		{"global_control", IA32_PERF_GLOBAL_CTRL, caps()->global.control, true},
		{"status_set", IA32_PERF_GLOBAL_STATUS_SET, caps()->global.status_set, false},
		{"in_use", IA32_PERF_GLOBAL_INUSE, caps()->global.in_use, false},
		{"capabilities", IA32_PERF_CAPABILITIES, caps()->has_perf_capabilities, false},
		{"metrics", MSR_PERF_METRICS, offered & PERF_CAPABILITIES_METRICS, false},
		{"pebs", IA32_PEBS_ENABLE, offered & PERF_CAPABILITIES_PEBS_FORMAT, false},
		{"pebs_data", MSR_PEBS_DATA_CFG, offered & PERF_CAPABILITIES_PEBS_BASELINE, false},
		{"next_lbr", MSR_LBR_NHM_FROM + depth, has_lbr && !depth, false},
		{"next_lbr_info", MSR_LBR_INFO + depth, has_lbr && !depth, false},
		{"amd_counter", AMD_PERF_LEGACY_CTR(0), false, true},
	};

	record(check, "register=leaf_a eax=0x%x ebx=0x%x ecx=0x%x edx=0x%x", leaf.eax, leaf.ebx,
	       leaf.ecx, leaf.edx);
	record(check, "register=capabilities value=0x%lx", offered);
	read_neighbours(check, neighbours, ARRAY_SIZE(neighbours));
}

/*
 * A CPU may have more registers than it lists, as Alder Lake does. KVM builds its registers from
 * the guest's CPUID, so under KVM an unlisted one that answers means a wrong bound or condition.
 */
static void unlisted_registers(struct check *check)
{
	if (is_amd())
		read_amd_neighbours(check);
	else
		read_intel_neighbours(check);
}
REQUIREMENT(
	unlisted_registers, registers, NEEDS_COUNTERS,
	"No address behind the listed counters leads to one; under KVM, what is not listed faults",
	"SDM and APM, RDMSR; Linux, kvm_pmu_is_valid_msr()");
