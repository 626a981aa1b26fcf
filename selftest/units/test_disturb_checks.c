/* The checks of a VM's pause, migration and reset, on a fake VM that each case disturbs its way. */
#include "fake_machine.h"
#include "harness/audit.c"
#include "harness/retry_policy.c"
#include "harness/snapshot.c"
#include "pmu/ledger.c"
#include "tests/bare/disturb.c"

#define SAMPLER		 0
#define WITNESS		 1
#define COMPANIONS	 (BIT(2) | FAKE_FIXED(0))
#define STOPPED		 3
#define BURSTS_IN_WINDOW 50
#define SELECT_MSR	 0x186

static struct {
	bool has_clock, has_cmos, watched, stopped, reloaded, marked;
	bool drops_pmis;
	uint64_t running, stalled, pmis_waiting;
	unsigned windows, bursts_to_go;
	uint64_t work_at_window, work_at_disturbance;
	struct snapshot boot;
	struct ledger ledger; /* but for what sampler_finish() works out */
	void (*disturbance)(void);
} vm;

/* No wait lasts at all, but a window in which something is to happen has no end. */
uint64_t tsc_from_us(uint64_t microseconds)
{
	return vm.disturbance && microseconds == fake.options.disturb_seconds * 1000000 ? BIT(62)
											: 0;
}

bool kvmclock_is_offered(void)
{
	return vm.has_clock;
}

void kvmclock_watch(void)
{
	vm.watched = true;
}

void kvmclock_unwatch(void)
{
	vm.watched = false;
}

bool kvmclock_saw_stop(void)
{
	return vm.watched && vm.stopped;
}

bool kvmclock_saw_reload(void)
{
	return vm.watched && vm.reloaded;
}

void reset_mark_write(bool set)
{
	vm.marked = set && vm.has_cmos;
}

bool reset_mark_is_set(void)
{
	return vm.marked;
}

const char *disturbance_name(enum disturbance kind)
{
	return kind == DISTURB_PAUSE ? "pause" : "other";
}

uint32_t select_msr(unsigned counter)
{
	return SELECT_MSR + counter;
}

void report_window(void)
{
	vm.windows++;
	vm.work_at_window = fake.values[WITNESS];
	vm.bursts_to_go = vm.disturbance ? BURSTS_IN_WINDOW : 0;
	EXPECT_EQ(vm.marked, fake.check.declaration == &disturb_reset_declaration);
}

void load_counters(uint64_t counters, uint64_t counting)
{
	EXPECT_EQ(counting & ~counters, 0);
	for_each_bit(counter, counters)
		fake.selects[counter] = fake.values[counter] = counter + 1;
}

struct snapshot take_snapshot(void)
{
	struct snapshot now = {0};

	memcpy(now.counts, fake.values, sizeof(now.counts));
	memcpy(now.selects, fake.selects, sizeof(now.selects));
	return now;
}

struct snapshot boot_snapshot(void)
{
	return vm.boot;
}

struct sampler sampler_for(const struct sampling *sampling)
{
	return (struct sampler){.counter = sampling->counter,
				.witness = sampling_witness(sampling),
				.period = sampling->period};
}

void sampler_start(const struct sampler *sampler)
{
	fake.selects[sampler->counter] = fake.selects[sampler->witness] = RING3;
	vm.running = sampler->companions | BIT(sampler->witness);
}

uint64_t user_call(workload_function function, uint64_t a, uint64_t b)
{
	uint64_t periods = fake.values[WITNESS] / PERIOD;

	for_each_bit(counter, vm.running & ~vm.stalled)
		fake.values[counter] += a;
	if (!vm.drops_pmis)
		vm.pmis_waiting += fake.values[WITNESS] / PERIOD - periods;
	if (vm.bursts_to_go && !--vm.bursts_to_go) {
		vm.work_at_disturbance = fake.values[WITNESS];
		vm.disturbance();
	}
	return function(a, b);
}

uint64_t sampler_hand_over(void)
{
	return __atomic_exchange_n(&vm.pmis_waiting, 0, __ATOMIC_RELAXED);
}

struct sampled sampler_finish(const struct sampler *sampler, uint64_t known_events)
{
	(void)known_events;
	vm.ledger.expected = fake.values[sampler->witness] / sampler->period;
	return (struct sampled){.ledger = vm.ledger};
}

static void power_on(struct identity cpu, void (*disturbance)(void))
{
	cpu.is_guest = true;
	fake_start(cpu);
	fake.pmu.caps.general_width = fake.pmu.caps.fixed_width = 48;
	fake.options.disturb = DISTURB_PAUSE;
	fake.options.disturb_seconds = 120;
	memset(&vm, 0, sizeof(vm));
	vm.has_clock = vm.has_cmos = true;
	vm.disturbance = disturbance;
}

#define EXPECT_ONE_FAILURE(name, text) \
	do { \
		EXPECT_EQ(RUN(name), VERDICT_FAIL); \
		EXPECT_EQ(fake.check.failures, 1); \
		EXPECT_EQ(records_with(text), 1); \
	} while (0)

static void stop(void)
{
	vm.stopped = true;
}

static void migrate(void)
{
	vm.stopped = vm.reloaded = true;
}

static void a_sound_vm_passes(void)
{
	power_on(GUEST, stop);
	EXPECT_EQ(RUN(disturb_pause), VERDICT_PASS);
	EXPECT_EQ(vm.running, COMPANIONS | BIT(WITNESS));
	EXPECT(vm.windows == 1 && !vm.watched);
	EXPECT(records_with("stopped=1 reloaded=0 counters=0x70000000f upset=0x0"));
	EXPECT(records_with("~expected=7 ~delivered=7 ~merged=0 lost=0"));
	/* The work goes on in the window, and ends within a burst of the middle of a period. */
	EXPECT_EQ(vm.work_at_disturbance - vm.work_at_window, BURSTS_IN_WINDOW * BURST);
	EXPECT_EQ((PERIOD * 5 / 2 - vm.work_at_window) / BURST, 0);
	EXPECT_EQ((PERIOD * 15 / 2 - fake.values[WITNESS]) / BURST, 0);

	power_on(GUEST, migrate);
	EXPECT_EQ(RUN(disturb_migrate), VERDICT_PASS);
	EXPECT_EQ(records_with("id="), 0);
}

static void what_cannot_be_tried_is_skipped(void)
{
	power_on(GUEST, stop);
	vm.has_clock = false;
	EXPECT_ENDING(disturb_pause, VERDICT_SKIP, "not a guest of KVM with its paravirtual clock");
	vm.has_clock = true;
	fake.pmu.caps.events[EVENT_INSTRUCTIONS].counters = BIT(SAMPLER);
	EXPECT_ENDING(disturb_pause, VERDICT_SKIP, "only one counter counts instructions");
	EXPECT_ENDING(disturb_reset, VERDICT_SKIP, "only one counter counts instructions");
	EXPECT_EQ(vm.windows, 0);
}

static void no_window_opens_without_the_control(void)
{
	power_on(GUEST, stop);
	vm.stalled = FAKE_FIXED(0);
	EXPECT_ENDING(disturb_pause, VERDICT_INCONCLUSIVE,
		      "fixed0 is wrong even with no disturbance");
	EXPECT_EQ(vm.windows, 0);

	power_on(GUEST, NULL);
	vm.drops_pmis = true;
	EXPECT_ENDING(disturb_reset, VERDICT_INCONCLUSIVE,
		      "a PMI is lost even with no disturbance");
	EXPECT_EQ(vm.windows, 0);
}

static void only_the_disturbance_that_was_asked_for_counts(void)
{
	const char *reason = "nothing was disturbed: no pause came within 120 s";

	power_on(GUEST, NULL);
	EXPECT_ENDING(disturb_pause, VERDICT_INCONCLUSIVE, reason);
	power_on(GUEST, NULL);
	stop();
	EXPECT_ENDING(disturb_migrate, VERDICT_INCONCLUSIVE, reason);
	power_on(GUEST, NULL);
	migrate();
	EXPECT_ENDING(disturb_reset, VERDICT_INCONCLUSIVE, reason);
	EXPECT(vm.windows == 1 && !vm.marked);
}

static void stop_and_stall(void)
{
	stop();
	vm.stalled = FAKE_FIXED(0);
}

static void stop_and_zero_one(void)
{
	stop();
	fake.values[STOPPED] = 0;
}

static void migrate_and_deselect(void)
{
	migrate();
	fake.selects[SAMPLER] = 0;
}

static void each_kind_of_counter_must_hold(void)
{
	power_on(GUEST, stop_and_stall);
	EXPECT_ONE_FAILURE(disturb_pause, "counter=fixed0 what=\"instructions counted\"");
	power_on(GUEST, stop_and_zero_one);
	EXPECT_ONE_FAILURE(disturb_pause, "counter=general3 what=\"count\"");
	power_on(GUEST, migrate_and_deselect);
	EXPECT_ONE_FAILURE(disturb_migrate, "counter=general0 what=\"select\"");
	EXPECT(records_with("upset=0x1") && !records_with("id="));
}

static void stop_and_lose_all(void)
{
	stop();
	counters_reset();
	memset(fake.values, 0, sizeof(fake.values));
	vm.running = 0;
}

static void migrate_and_lose_all(void)
{
	stop_and_lose_all();
	migrate();
}

static void only_a_migration_that_loses_all_is_named(void)
{
	power_on(GUEST, migrate_and_lose_all);
	EXPECT_EQ(RUN(disturb_migrate), VERDICT_FAIL);
	EXPECT(records_with(
		"id=pmu-lost-in-migration msr=0x186 before=0x10000 after=0x0 zeroed=0x70000000f"));
	power_on(GUEST, stop_and_lose_all);
	EXPECT_EQ(RUN(disturb_pause), VERDICT_FAIL);
	EXPECT_EQ(records_with("id="), 0);
}

#define AMD_COUNTERS 6

/* As kvm_get_msrs() and kvm_put_msrs() of QEMU 11.1 do it. */
static void migrate_and_shuffle(void)
{
	uint64_t selects[2 * AMD_COUNTERS] = {0}, counts[2 * AMD_COUNTERS] = {0};

	migrate();
	for (unsigned offset = 0; offset < 2 * AMD_COUNTERS; offset += 2) {
		selects[offset] = fake.selects[offset / 2];
		counts[offset + 1] = fake.values[offset / 2];
	}
	memcpy(fake.selects, selects, sizeof(selects) / 2);
	memcpy(fake.values, counts, sizeof(counts) / 2);
	vm.running = 0;
}

static void shuffle_but_keep_one(void)
{
	uint64_t select = fake.selects[STOPPED];

	migrate_and_shuffle();
	fake.selects[STOPPED] = select;
}

static void shuffle_in_a_pause(void)
{
	migrate_and_shuffle();
	vm.reloaded = false;
}

static void migrate_and_deselect_all(void)
{
	migrate();
	memset(fake.selects, 0, sizeof(fake.selects));
}

static void power_on_with_six(struct identity cpu, void (*disturbance)(void))
{
	power_on(cpu, disturbance);
	fake.pmu.usable = fake.pmu.caps.events[EVENT_INSTRUCTIONS].counters = MASK(AMD_COUNTERS);
}

static void only_qemus_own_shuffle_is_named(void)
{
	power_on_with_six(ZEN(0x17, 0x71), migrate_and_shuffle);
	EXPECT_EQ(RUN(disturb_migrate), VERDICT_FAIL);
	EXPECT_EQ(records_with("id="), 1);
	EXPECT(records_with(
		"id=qemu-amd-counters-shuffled msr=0x188 before=0x3 after=0x10000 moved=0x14"));

	power_on_with_six(GUEST, migrate_and_shuffle);
	EXPECT(RUN(disturb_migrate) == VERDICT_FAIL && !records_with("id="));
	power_on_with_six(ZEN(0x17, 0x71), shuffle_but_keep_one);
	EXPECT(RUN(disturb_migrate) == VERDICT_FAIL && !records_with("id="));
	power_on_with_six(ZEN(0x17, 0x71), migrate_and_deselect_all);
	EXPECT(RUN(disturb_migrate) == VERDICT_FAIL && !records_with("id="));
	power_on_with_six(ZEN(0x17, 0x71), shuffle_in_a_pause);
	EXPECT(RUN(disturb_pause) == VERDICT_FAIL && !records_with("id="));
}

static void stop_and_drop_pmis(void)
{
	stop();
	vm.drops_pmis = true;
}

/* The window's work ends one period, and this takes that period's PMI. */
static void stop_with_a_pmi_missing(void)
{
	stop();
	vm.pmis_waiting--;
}

static void the_ledger_must_balance(void)
{
	power_on(GUEST, stop_and_drop_pmis);
	EXPECT_ONE_FAILURE(disturb_pause, "what=\"delivered + merged + lost\" expected=7");
	power_on(GUEST, stop_and_drop_pmis);
	vm.ledger.lost = 4;
	EXPECT_ONE_FAILURE(disturb_pause, "what=\"lost PMIs\"");
	power_on(ZEN(0x17, 0x01), stop_and_drop_pmis);
	vm.ledger.lost = 4;
	EXPECT_ENDING(disturb_pause, VERDICT_INCONCLUSIVE, "AMD erratum 1023");
	power_on(ZEN(0x17, 0x01), stop);
	vm.ledger.duplicate = 1;
	EXPECT_ONE_FAILURE(disturb_pause, "what=\"duplicate PMIs\"");
	power_on(GUEST, stop_with_a_pmi_missing);
	EXPECT_ENDING(disturb_pause, VERDICT_INCONCLUSIVE,
		      "a PMI from before the disturbance never came");
}

static void a_reset_needs_a_clean_boot_and_a_mark(void)
{
	power_on(GUEST, NULL);
	vm.boot.selects[STOPPED] = 1;
	EXPECT_ENDING(disturb_reset, VERDICT_INCONCLUSIVE,
		      "general3 was in use at this boot already; power the VM off first");
	power_on(GUEST, NULL);
	vm.has_cmos = false;
	EXPECT_ENDING(disturb_reset, VERDICT_INCONCLUSIVE,
		      "the VM has no CMOS RAM, by which to know of a reset");
	EXPECT_EQ(vm.windows, 0);
}

static void come_back_from_reset(struct identity cpu, uint64_t select)
{
	power_on(cpu, NULL);
	vm.marked = true;
	vm.boot.selects[STOPPED] = select;
}

static void a_reset_must_clear_the_counters(void)
{
	come_back_from_reset(ZEN(0x17, 0x71), 0);
	EXPECT_EQ(RUN(disturb_reset), VERDICT_PASS);
	EXPECT(records_with("was_reset=1") && !records_with("id=") && !vm.marked && !vm.windows);
	come_back_from_reset(ZEN(0x17, 0x71), 0x76);
	EXPECT_ONE_FAILURE(disturb_reset, "counter=general3 what=\"select\"");
	EXPECT(records_with("id=amd-pmu-survives-vm-reset msr=0x189 value=0x76 kept=0x8"));
	come_back_from_reset(GUEST, 0x3c);
	EXPECT_ONE_FAILURE(disturb_reset, "counter=general3 what=\"select\"");
	EXPECT_EQ(records_with("id="), 0);
}

int main(void)
{
	a_sound_vm_passes();
	what_cannot_be_tried_is_skipped();
	no_window_opens_without_the_control();
	only_the_disturbance_that_was_asked_for_counts();
	each_kind_of_counter_must_hold();
	only_a_migration_that_loses_all_is_named();
	only_qemus_own_shuffle_is_named();
	the_ledger_must_balance();
	a_reset_needs_a_clean_boot_and_a_mark();
	a_reset_must_clear_the_counters();
}
