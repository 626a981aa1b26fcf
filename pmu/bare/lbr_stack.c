#include "pmu/bare/lbr_stack.h"

#include "arch/x86/guard.h"
#include "arch/x86/time.h"
#include "arch/x86/user.h"
#include "lib/format.h"
#include "pmu/bare/counted_call.h"
#include "pmu/bare/counters.h"
#include "pmu/bare/idle.h"
#include "pmu/lbr_sampling.h"

#define MSR_LBR_CORE_FROM 0x40
#define MSR_LBR_CORE_TO	  0x60
#define MSR_LBR_SELECT	  0x1c8
#define MSR_LBR_TOS	  0x1c9
#define MSR_LBR_NHM_TO	  0x6c0
#define IA32_LBR_CTL	  0x14ce
#define IA32_LBR_DEPTH	  0x14cf
#define IA32_LBR_FROM_IP  0x1500
#define IA32_LBR_TO_IP	  0x1600
#define AMD_LBR_SELECT	  0xc000010e
#define AMD_DBG_EXTN_CFG  0xc000010f
#define AMD_LBR_FROM_IP	  0xc0010300
#define AMD_LBR_TO_IP	  0xc0010301

#define DBG_EXTN_CFG_LBR_V2	 BIT(6)
#define GLOBAL_STATUS_LBR_FROZEN BIT(58)

/*
 * In Intel's and AMD's select, a set bit leaves branches out. The bits of the kinds are in the
 * order of enum branch_kind.
 */
#define SELECT_NO_RING0	   BIT(0)
#define SELECT_NO_RING3	   BIT(1)
#define SELECT_KINDS_SHIFT 2
#define SELECT_NO_FAR	   BIT(8)

#define LBR_CTL_ENABLE BIT(0)
#define LBR_CTL_OS     BIT(1)
#define LBR_CTL_USR    BIT(2)
#define LBR_CTL_OTHER  BIT(22)

#define AMD_TO_BOGUS	   BIT(61) /* erratum 1452 */
#define AMD_TO_SPECULATIVE BIT(62)
#define AMD_TO_VALID	   BIT(63)

#define FORMAT_OF_SKYLAKE     5 /* Later cores with these registers have it too. All are 32 deep. */
#define FORMAT_OF_LATER_ATOMS 7
#define FORMAT_ARCHITECTURAL  0x3f
#define LBR_EBX_FILTERS	      (BIT(0) | BIT(1))
#define DEPTH_STEP	      8

/* The bits above these hold flags or cycles, by the format. All our code is at low addresses. */
#define ADDRESS_MASK MASK(48)

/*
 * These laps are enough to fill the deepest stack, and few enough that a warm predictor foresees
 * the loop's end. If it does not, AMD's records fill with branches of the wrong path.
 */
#define LAPS 5

/* This is valid as an address, as a count of cycles and as a filter. */
#define HARMLESS_VALUE 0x10
#define WRITE_ATTEMPTS 4

enum lbr_interface {
	LBR_MODEL_SPECIFIC,
	LBR_ARCHITECTURAL,
	LBR_AMD_V2,
};

struct lbr {
	enum lbr_interface interface;
	uint32_t from, to, stride;
	uint32_t info; /* This is 0 unless the model-specific records have a third register. */
	bool is_on, will_freeze;
	struct start_stop switches;
};

static PER_CPU(struct lbr, cpu_lbr);

static const struct lbr_abilities *abilities(void)
{
	return &this_pmu()->lbr;
}

static uint64_t select_for(struct lbr_setup setup)
{
	return (setup.rings & RING0 ? 0 : SELECT_NO_RING0) |
	       (setup.rings & RING3 ? 0 : SELECT_NO_RING3) |
	       (ALL_BRANCHES & ~setup.kinds) << SELECT_KINDS_SHIFT |
	       (setup.kinds == ALL_BRANCHES ? 0 : SELECT_NO_FAR);
}

static uint64_t lbr_ctl_for(struct lbr_setup setup)
{
	static const uint8_t kind_bits[BRANCH_KINDS] = {
		[BRANCH_CONDITIONAL] = 16, [BRANCH_JUMP] = 17,		[BRANCH_INDIRECT_JUMP] = 18,
		[BRANCH_CALL] = 19,	   [BRANCH_INDIRECT_CALL] = 20, [BRANCH_RETURN] = 21,
	};
	uint64_t control = LBR_CTL_ENABLE | (setup.rings & RING0 ? LBR_CTL_OS : 0) |
			   (setup.rings & RING3 ? LBR_CTL_USR : 0) |
			   (setup.kinds == ALL_BRANCHES ? LBR_CTL_OTHER : 0);

	for_each_bit(kind, setup.kinds)
		control |= BIT(kind_bits[kind]);
	return control;
}

void lbr_clear(void)
{
	const struct lbr *lbr = this_cpu(cpu_lbr);

	if (lbr->interface == LBR_ARCHITECTURAL) {
		/* Any write of the depth clears the records. */
		pmu_write(IA32_LBR_DEPTH, abilities()->depth);
		return;
	}
	for (unsigned i = 0; i < abilities()->depth; i++) {
		pmu_write(lbr->from + i * lbr->stride, 0);
		pmu_write(lbr->to + i * lbr->stride, 0);
	}
}

/* Does everything but the write that starts recording, and leaves that write in `switches`. */
static void prepare(struct lbr *lbr, struct lbr_setup setup)
{
	lbr->will_freeze = setup.freezes;
	if (setup.freezes)
		pmu_write(IA32_DEBUGCTL, pmu_read(IA32_DEBUGCTL) | DEBUGCTL_FREEZE_LBRS_ON_PMI);
	lbr->is_on = true;
	lbr_clear();
	if (lbr->interface == LBR_ARCHITECTURAL) {
		lbr->switches = (struct start_stop){IA32_LBR_CTL, lbr_ctl_for(setup), 0};
		return;
	}
	if (abilities()->separable)
		pmu_write(is_amd() ? AMD_LBR_SELECT : MSR_LBR_SELECT, select_for(setup));

	uint32_t msr = is_amd() ? AMD_DBG_EXTN_CFG : IA32_DEBUGCTL;
	uint64_t enable = is_amd() ? DBG_EXTN_CFG_LBR_V2 : DEBUGCTL_LBR;
	uint64_t others = pmu_read(msr) & ~enable;

	lbr->switches = (struct start_stop){msr, others | enable, others};
}

void lbr_start(struct lbr_setup setup)
{
	struct lbr *lbr = this_cpu(cpu_lbr);

	prepare(lbr, setup);
	pmu_write(lbr->switches.msr, lbr->switches.start);
}

void lbr_stop(void)
{
	struct lbr *lbr = this_cpu(cpu_lbr);

	if (!lbr->is_on)
		return;
	lbr->is_on = false;
	pmu_write(lbr->switches.msr, lbr->switches.stop);
	if (!lbr->will_freeze)
		return;
	pmu_write(IA32_DEBUGCTL, pmu_read(IA32_DEBUGCTL) & ~DEBUGCTL_FREEZE_LBRS_ON_PMI);
	status_clear(status_read() & GLOBAL_STATUS_LBR_FROZEN);
}

/* Only the model-specific records are a ring. The others have their newest at index 0. */
void lbr_read(struct branch_stack *stack)
{
	const struct lbr *lbr = this_cpu(cpu_lbr);
	bool is_ring = lbr->interface == LBR_MODEL_SPECIFIC;
	unsigned top = is_ring ? (unsigned)pmu_read(MSR_LBR_TOS) : 0;

	stack->count = stack->discarded = 0;
	for (unsigned age = 0; age < abilities()->depth; age++) {
		unsigned offset = (is_ring ? (top - age) % abilities()->depth : age) * lbr->stride;
		uint64_t to = pmu_read(lbr->to + offset);

		if (is_amd() && (to & (AMD_TO_VALID | AMD_TO_BOGUS)) != AMD_TO_VALID)
			stack->discarded += (to & (AMD_TO_SPECULATIVE | AMD_TO_BOGUS)) != 0;
		else if (to)
			stack->newest_first[stack->count++] = (struct branch){
				pmu_read(lbr->from + offset) & ADDRESS_MASK, to & ADDRESS_MASK};
	}
}

void lbr_record_work(struct lbr_setup setup, uint64_t ring, struct branch_stack *stack)
{
	struct lbr *lbr = this_cpu(cpu_lbr);

	prepare(lbr, setup);
	if (ring == RING3)
		counted_call(&lbr->switches, (uintptr_t)work_branches, LAPS, 0,
			     (uintptr_t)user_call);
	else
		counted_call(&lbr->switches, LAPS, 0, 0, (uintptr_t)work_branches);
	lbr_read(stack);
	lbr_stop();
}

/* Without a filter, the way back from ring 3 would push the work's branches out. */
static struct precise_run sample_stacks(const struct precise_sampling *sampling)
{
	uint64_t ring = abilities()->separable ? RING3 : RING0;
	struct branch_stack stack;
	struct precise_run run = {.wanted = sampling->wanted};

	while (run.samples < run.wanted) {
		lbr_record_work((struct lbr_setup){sampling->branch_kinds, ring, false}, ring,
				&stack);
		run.samples++;
		if (sampling->take(&(struct precise_sample){.branches = &stack}, sampling->context))
			run.wanted = run.samples;
	}
	return run;
}

static void find_amd(struct unit *unit, struct lbr *lbr)
{
	struct cpuid leaf = cpuid(LEAF_AMD_PERFMON, 0);

	if (this_pmu()->caps.interface != INTERFACE_AMD_V2 ||
	    !(leaf.eax & AMD_PERFMON_EAX_LBR_V2) || !bits(leaf.ebx, 9, 4)) {
		unit_conclude_hidden(unit, "CPUID does not list LBR version 2");
		return;
	}
	*lbr = (struct lbr){LBR_AMD_V2, AMD_LBR_FROM_IP, AMD_LBR_TO_IP, .stride = 2};
	this_pmu()->lbr =
		(struct lbr_abilities){MIN(bits(leaf.ebx, 9, 4), MAX_BRANCHES), ALL_BRANCHES,
				       leaf.eax & AMD_PERFMON_EAX_LBR_FREEZE};
}

static void find_architectural(struct unit *unit, struct lbr *lbr)
{
	struct cpuid leaf = cpuid(LEAF_LBR, 0);
	unsigned depth = 0;

	for_each_bit(step, leaf.eax & MASK(MAX_BRANCHES / DEPTH_STEP))
		depth = (step + 1) * DEPTH_STEP;
	if (!leaf.eax)
		unit_conclude_hidden(unit, "CPUID lists no depth of LBR");
	else if (!depth || (leaf.ebx & LBR_EBX_FILTERS) != LBR_EBX_FILTERS)
		unit_conclude(unit, UNIT_UNSUPPORTED, "its depth or its filters are not known");
	*lbr = (struct lbr){LBR_ARCHITECTURAL, IA32_LBR_FROM_IP, IA32_LBR_TO_IP, .stride = 1};
	this_pmu()->lbr = (struct lbr_abilities){depth, ALL_BRANCHES, true};
}

/* No register tells the depth. These values are from Linux's events/intel/lbr.c. */
static unsigned depth_of(unsigned format)
{
	if (format >= FORMAT_OF_SKYLAKE && !runs_on(UARCH(BROADWELL)))
		return 32;
	if (runs_on(UARCH(NEHALEM) | UARCH(SANDY_BRIDGE) | UARCH(IVY_BRIDGE) | UARCH(HASWELL) |
		    UARCH(BROADWELL)))
		return 16;
	if (runs_on(UARCH(BONNELL) | UARCH_LATER_ATOMS))
		return 8;
	return runs_on(UARCH(CORE2)) ? 4 : 0;
}

static void find_model_specific(struct unit *unit, struct lbr *lbr)
{
	const struct capabilities *caps = &this_pmu()->caps;
	unsigned format =
		caps->has_perf_capabilities ? bits(pmu_read(IA32_PERF_CAPABILITIES), 5, 0) : 0;
	unsigned depth = depth_of(format);

	if (!format || format == FORMAT_ARCHITECTURAL)
		unit_conclude_hidden(unit, "no format of LBR is listed");
	else if (!depth)
		unit_conclude(unit, UNIT_UNSUPPORTED, "this model's LBR is not known");
	*lbr = depth > 8 ? (struct lbr){LBR_MODEL_SPECIFIC, MSR_LBR_NHM_FROM, MSR_LBR_NHM_TO,
					.stride = 1}
			 : (struct lbr){LBR_MODEL_SPECIFIC, MSR_LBR_CORE_FROM, MSR_LBR_CORE_TO,
					.stride = 1};
	if (depth == 32 && (format == FORMAT_OF_SKYLAKE || format == FORMAT_OF_LATER_ATOMS))
		lbr->info = MSR_LBR_INFO;
	/* Linux finds that early steppings of Bonnell do not freeze. */
	this_pmu()->lbr = (struct lbr_abilities){depth, separable_branches(&this_pmu()->cpu, depth),
						 caps->version >= 2 && !runs_on(UARCH(BONNELL))};
}

/* After two sleeps with LBR off, KVM no longer passes its registers through. */
static void lose_passthrough(void)
{
	idle_until(deadline_in_us(SLEEP_US));
	idle_until(deadline_in_us(SLEEP_US));
	guard_rearm();
}

/* KVM also takes the records back if the host preempts us, hence the retries. */
static bool first_write_holds(uint32_t msr)
{
	bool holds = false;

	for (unsigned attempt = 0; attempt < WRITE_ATTEMPTS && !holds; attempt++) {
		lose_passthrough();
		pmu_write(msr, HARMLESS_VALUE);
		holds = pmu_read(msr) == HARMLESS_VALUE;
	}
	return holds;
}

/*
 * KVM emulates the first access to an LBR register, and then passes them all through. So both ends
 * of each bank are tried as such a first access, one by a read and one by a write. The top of the
 * stack is only read, since some cores allow no more.
 */
static void try_first_accesses(struct unit *unit, const struct lbr *lbr)
{
	const uint32_t banks[] = {lbr->from, lbr->to, lbr->info};
	bool holds = !abilities()->separable || first_write_holds(MSR_LBR_SELECT);

	for (size_t i = 0; i < ARRAY_SIZE(banks) && banks[i]; i++) {
		lose_passthrough();
		pmu_read(banks[i]);
		holds &= first_write_holds(banks[i] + abilities()->depth - 1);
	}
	lose_passthrough();
	pmu_read(MSR_LBR_TOS);
	if (!unit_faulted(unit) && !holds)
		unit_conclude(unit, UNIT_STUCK, "the first write to one of its registers is lost");
}

static void probe_lbr(struct unit *unit)
{
	static const char *const names[] = {"model_specific", "architectural", "amd_v2"};
	struct lbr *lbr = this_cpu(cpu_lbr);

	if (is_amd())
		find_amd(unit, lbr);
	else if (this_pmu()->cpu.vendor != VENDOR_INTEL)
		unit_conclude(unit, UNIT_UNSUPPORTED, "this vendor's LBR is not known");
	else if (this_pmu()->caps.interface != INTERFACE_INTEL)
		unit_conclude(unit, UNIT_ABSENT, "there is no architectural PMU");
	else if (cpuid(LEAF_FEATURES, 0).edx & FEATURES_EDX_ARCH_LBR)
		find_architectural(unit, lbr);
	else
		find_model_specific(unit, lbr);
	if (unit->state != UNIT_WORKING)
		return;
	format(unit->layout, sizeof(unit->layout), "interface=%s depth=%u", names[lbr->interface],
	       abilities()->depth);
	/* Start and stop once by plain writes, since counted_call() would hide a fault. */
	lbr_start((struct lbr_setup){ALL_BRANCHES, BOTH_RINGS, false});
	lbr_stop();
	lbr_try(unit);
	if (unit->state == UNIT_WORKING && is_under_kvm() && lbr->interface == LBR_MODEL_SPECIFIC)
		try_first_accesses(unit, lbr);
}
UNIT_DRIVER(lbr, .probe = probe_lbr, .quiesce = lbr_stop, .sample = sample_stacks);
