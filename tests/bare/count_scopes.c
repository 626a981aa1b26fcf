/* The bits of an event select that say whose events count: host's, guest's or the whole core's. */
#include "arch/x86/msr.h"
#include "harness/raw_count.h"
#include "pmu/bare/counters.h"

#define WORK 10000

enum outcome {
	COUNTS_ALL,
	COUNTS_NOTHING,
	NOT_PROMISED,
};

static unsigned general_instruction_counter(struct check *check)
{
	unsigned counter = first_counter(counters_for(EVENT_INSTRUCTIONS) & GENERAL_COUNTERS);

	if (counter == NO_COUNTER)
		skip(check, "no general counter offers the event instructions");
	return counter;
}

/* Returns false if the select is refused, and leaves it to the caller to judge that. */
static bool try_bits(struct check *check, unsigned counter, uint64_t bits, enum outcome promised)
{
	struct raw_count count = {
		.counter = counter,
		.select = this_pmu()->caps.events[EVENT_INSTRUCTIONS].code | bits,
		.work = work_exactly,
		.iterations = WORK,
		.least = promised == COUNTS_ALL ? WORK : 0,
		.most = promised == COUNTS_NOTHING ? 0 : INT64_MAX,
	};
	int64_t counted = count_raw(check, count);

	record(check, "faults=%d counts=%d", counted == COUNT_REFUSED, counted >= WORK / 2);
	if (counted != COUNT_REFUSED && promised == COUNTS_ALL)
		expect_at_least(check, "instructions", counted, WORK);
	if (counted != COUNT_REFUSED && promised == COUNTS_NOTHING)
		expect_eq(check, "instructions", counted, 0);
	return counted != COUNT_REFUSED;
}

static const struct mode {
	const char *name;
	uint64_t bits;
	enum outcome without_svm, with_svm;
} modes[] = {
	{"neither", 0, COUNTS_ALL, COUNTS_ALL},
	{"guest_only", EVTSEL_GUEST_ONLY, COUNTS_NOTHING, COUNTS_NOTHING},
	{"host_only", EVTSEL_HOST_ONLY, NOT_PROMISED, COUNTS_ALL},
	{"both", EVTSEL_GUEST_ONLY | EVTSEL_HOST_ONLY, NOT_PROMISED, COUNTS_ALL},
};

/* Returns how many of the modes fault. */
static unsigned try_modes(struct check *check, unsigned counter, bool svm)
{
	unsigned refused = 0;

	for (size_t i = 0; i < ARRAY_SIZE(modes); i++) {
		enum outcome promised = svm ? modes[i].with_svm : modes[i].without_svm;

		subject(check, "mode=%s/svm_%s", modes[i].name, svm ? "on" : "off");
		if (traits()->shares_cpu && modes[i].bits)
			promised = NOT_PROMISED;
		refused += !expect_eq(check, "faults of the select",
				      !try_bits(check, counter, modes[i].bits, promised), false);
	}
	return refused;
}

/*
 * APM: Guest-Only counts only inside a guest of ours, and we run none. Host-Only, alone or with
 * Guest-Only, counts here once EFER.SVME is set; without that the manual promises nothing, and
 * Linux keeps the bit out. A hypervisor uses these bits itself and may ignore ours, but must take
 * them: perf asks for Host-Only by default, and KVM answered that with #GP until Linux 5.18.
 */
static void count_host_guest(struct check *check)
{
	unsigned counter = general_instruction_counter(check);
	uint64_t efer = pmu_read(MSR_EFER);

	if (counter == NO_COUNTER)
		return;
	if (runs_on(UARCH(K8))) {
		skip(check, "no Host-Only and Guest-Only bits before family 10h");
		return;
	}

	unsigned refused = try_modes(check, counter, efer & EFER_SVME);

	/* Firmware may have locked SVM off. */
	if (cpuid(LEAF_AMD_FEATURES, 0).ecx & AMD_ECX_SVM &&
	    msr_write(MSR_EFER, efer ^ EFER_SVME)) {
		if (pmu_read(MSR_EFER) != efer)
			refused += try_modes(check, counter, !(efer & EFER_SVME));
		pmu_write(MSR_EFER, efer);
	}
	if (refused && is_guest())
		finding(check, "kvm-host-only-faults", "msr=%#x refused=%u", select_msr(counter),
			refused);
}
REQUIREMENT(count_host_guest, counting, NEEDS_AMD | NEEDS_EXACT_COUNTS,
	    "Host-Only and Guest-Only are accepted, and choose the mode that counts",
	    "APM, PerfEvtSel; Linux, amd_pmu_disable_virt() and commit 9b026073db2f");

/*
 * SDM: from version 3, AnyThread counts the events of all the core's threads, and so at least our
 * own. Goldmont has the version without the bit. KVM and Xen refuse it, as it would show a guest
 * its neighbours.
 */
static void count_any_thread(struct check *check)
{
	bool promised = !traits()->shares_cpu && !runs_on(UARCH_LATER_ATOMS);
	unsigned counter = general_instruction_counter(check);

	if (counter == NO_COUNTER)
		return;
	if (this_pmu()->caps.version < 3 ||
	    cpuid(LEAF_PERFMON, 0).edx & PERFMON_EDX_NO_ANY_THREAD) {
		skip(check, "CPUID does not offer AnyThread");
		return;
	}
	try_bits(check, counter, EVTSEL_ANY_THREAD, promised ? COUNTS_ALL : NOT_PROMISED);
	if (promised)
		return;
	pmu_forget_fault();
	skip(check, "AnyThread is not promised in a guest or on Atom");
}
REQUIREMENT(count_any_thread, counting, NEEDS_INTEL_INTERFACE | NEEDS_EXACT_COUNTS,
	    "With AnyThread, a counter still counts its own thread",
	    "SDM, Architectural Performance Monitoring Version 3");
