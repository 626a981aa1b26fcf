/* The instructions that KVM carries out itself, on each counter and in each ring. */
#include "harness/known_count.h"
#include "tests/bare/trapped.h"

#define EXITS 4

struct scene {
	uint64_t ring, counted_rings;
	const char *name;
	int64_t of_exit; /* the instructions and branches that an exit adds by itself */
};

static struct counting counting_in(const struct scene *scene, enum trapped_kind kind,
				   enum event event)
{
	struct counting counting = counting_of(event, &trapped_workloads[kind], EXITS);

	counting.ring = scene->ring;
	counting.counted_rings = scene->counted_rings;
	counting.argument = trapped_argument(kind);
	return counting;
}

static int64_t native_events(const struct counting *counting)
{
	return counting->ring & counting->counted_rings ? known_events(counting) : 0;
}

static int64_t excess_of_cpuid(const struct scene *scene, enum event event)
{
	struct counting counting = counting_in(scene, TRAPPED_CPUID, event);

	return divide_rounded(count_events(counting).events - native_events(&counting), EXITS);
}

static void expect_like_cpuid(struct check *check, const struct scene *scene, bool adds_own,
			      enum trapped_kind kind, enum event event, unsigned counter)
{
	struct counting counting = counting_in(scene, kind, event);
	int64_t native = native_events(&counting);
	bool is_the_event = event == EVENT_INSTRUCTIONS ||
			    (event == EVENT_BRANCHES && kind == TRAPPED_FORCED_JUMP);
	int64_t each = (event == EVENT_CONDITIONALS ? 0 : scene->of_exit) -
		       (native && is_the_event && !adds_own);
	bool may_not_exit = kind >= TRAPPED_RDMSR && kind <= TRAPPED_RDPMC;

	counting.counter = counter;
	counting.rounds = 1;
	counting.least = native + EXITS * (may_not_exit ? MIN(each, 0) : each);
	counting.most = native + EXITS * (may_not_exit ? MAX(each, 0) : each);
	/* Whether this event counts at all is left to the check count_conditional. */
	if (event == EVENT_CONDITIONALS)
		counting.least = 0;
	subject(check, "counter=%s event=%s instruction=%s mode=%s", counter_name(counter),
		event_name(event), counting.workload->name, scene->name);
	expect_range(check, "events", count_events(counting).events, counting.least, counting.most);
}

static void try_scene(struct check *check, const struct scene *scene, bool adds_own,
		      uint64_t counters, uint64_t kinds)
{
	unsigned for_branches = first_counter(counters_for(EVENT_BRANCHES));

	for_each_bit(counter, counters) {
		if (!gain_at_start(counter))
			expect_like_cpuid(check, scene, adds_own, TRAPPED_CPUID, EVENT_INSTRUCTIONS,
					  counter);
	}
	for_each_bit(kind, kinds & ~BIT(TRAPPED_CPUID)) {
		expect_like_cpuid(check, scene, adds_own, kind, EVENT_INSTRUCTIONS,
				  first_counter(counters));
		expect_like_cpuid(check, scene, adds_own, kind, EVENT_BRANCHES, for_branches);
	}
	if (kinds & BIT(TRAPPED_FORCED_JUMP) && counters_for(EVENT_CONDITIONALS))
		expect_like_cpuid(check, scene, adds_own, TRAPPED_FORCED_JUMP, EVENT_CONDITIONALS,
				  first_counter(counters_for(EVENT_CONDITIONALS)));
}

/*
 * Since Linux 5.17, KVM adds each instruction that it emulates to the counters whose event and
 * rings fit, and before that it added none. An exit adds nothing on Intel's big cores, and on AMD
 * at most its VMRUN, which is one instruction and one branch. So the branches of a CPUID tell what
 * an exit adds, its instructions in ring 3 tell whether this KVM adds its own, and from those two
 * every other count follows exactly.
 */
static void count_trapped(struct check *check)
{
	struct scene scenes[] = {
		{RING3, RING3, "usr_ring3", 0}, {RING0, RING0, "os_ring0", 0},
		{RING3, RING0, "os_ring3", 0},	{RING0, RING3, "usr_ring0", 0},
		{RING0, BOTH_RINGS, "both", 0}, {RING3, 0, "neither", 0},
	};
	uint64_t all = counters_for(EVENT_INSTRUCTIONS);
	uint64_t some = BIT(instruction_counter()) | (all & FIXED_COUNTERS);
	bool adds_own = false;

	if (!is_under_kvm() || exits_overcount()) {
		skip(check, "only KVM is known to be exact, and not on an Atom host");
		return;
	}
	for (struct scene *scene = scenes; scene < scenes + ARRAY_SIZE(scenes); scene++) {
		scene->of_exit = excess_of_cpuid(scene, EVENT_BRANCHES);
		subject(check, "mode=%s", scene->name);
		if (!expect_range(check, "branches of a CPUID", scene->of_exit, 0, is_amd()))
			continue;
		if (scene == scenes)
			adds_own = excess_of_cpuid(scene, EVENT_INSTRUCTIONS) >= scene->of_exit;
		record(check, "exit_adds=%ld emulated_counted=%d", scene->of_exit, adds_own);
		try_scene(check, scene, adds_own, scene == scenes ? all : some,
			  scene->ring == RING0 && scene->counted_rings == RING0 ? trapped_kinds()
										: 0);
	}
}
REQUIREMENT(
	count_trapped, counting, NEEDS_EXACT_COUNTS | NEEDS_BRANCHES,
	"Under KVM, all emulated instructions count alike, on each counter and in their own ring",
	"SDM and APM, event selects; Linux, kvm_pmu_trigger_event(); kvm-unit-tests, x86/pmu.c");
