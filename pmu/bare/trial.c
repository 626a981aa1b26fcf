#include "pmu/bare/trial.h"

#include "arch/x86/apic.h"
#include "arch/x86/time.h"
#include "arch/x86/user.h"
#include "pmu/bare/nmi.h"
#include "pmu/ledger.h"

static PER_CPU(struct trial *, open_trial);

static bool takes(const struct trial *trial, enum handler_step step)
{
	return !(trial->omitted & step);
}

static void unmask(const struct trial *trial)
{
	if (trial->interrupts >= trial->cap)
		delivery_mask();
	else if (takes(trial, STEP_UNMASK))
		apic_write(APIC_LVTPC, delivery_lvt(trial->delivery));
}

/* Carries the overshoot, so that skid does not lengthen the periods. */
static void reload(const struct trial *trial, unsigned counter, uint64_t overshoot)
{
	uint64_t distance = trial->period - overshoot % trial->period;

	counter_arm(counter, distance < MIN_RELOAD_DISTANCE ? trial->period : distance);
	if (trial->restarts) {
		counter_enable(counter, false);
		counter_enable(counter, true);
	}
}

/* Returns how many counters had wrapped. */
static unsigned serve(void *context)
{
	struct trial *trial = context;
	unsigned wrapped = 0;

	trial->interrupts++;
	trial->masked_on_entry += (apic_read(APIC_LVTPC) & LVT_MASKED) != 0;
	if (trial->on_entry)
		trial->on_entry(trial);
	if (trial->unmask_first)
		unmask(trial);

	uint64_t status = status_read();

	trial->status_seen |= status;
	for_each_bit(counter, trial->counters) {
		uint64_t value = counter_read(counter);

		if (!counter_wrapped(counter, value))
			continue;
		wrapped++;
		trial->served[counter]++;
		trial->merged += value / trial->period;
		trial->unflagged += this_pmu()->caps.global.status && !(status & BIT(counter));
		if (takes(trial, STEP_RELOAD))
			reload(trial, counter, value);
	}
	if (wrapped)
		trial->served_together += wrapped - 1;
	else
		trial->empty++;

	if (takes(trial, STEP_CLEAR_STATUS))
		status_clear(status);
	if (!trial->unmask_first)
		unmask(trial);
	if (trial->delivery == DELIVERY_FIXED && takes(trial, STEP_EOI))
		apic_eoi();
	return wrapped;
}

static void on_fixed_vector(struct trap_frame *frame)
{
	(void)frame;
	serve(*this_cpu(open_trial));
}

void trial_open(struct trial *trial)
{
	if (!trial->cap)
		trial->cap = DEFAULT_TRIAL_CAP;
	*this_cpu(open_trial) = trial;
	if (trial->delivery == DELIVERY_NMI)
		nmi_listen(serve, trial);
	else
		set_handler(VECTOR_PMI, on_fixed_vector);
	apic_write(APIC_LVTPC, delivery_lvt(trial->delivery));
}

bool trial_await(const struct trial *trial, unsigned interrupts)
{
	uint64_t deadline = deadline_in_us(PMI_PATIENCE_US);

	while (trial->interrupts < interrupts && !deadline_passed(deadline))
		cpu_pause();
	return trial->interrupts >= interrupts;
}

void trial_run(struct trial *trial, uint64_t ring, uint64_t instructions)
{
	counters_start(trial->counters);
	if (ring == RING3)
		user_call(work_exactly, instructions, 0);
	else
		work_exactly(instructions, 0);
	for_each_bit(counter, trial->counters) {
		/* A counter that is not reloaded stays wrapped after its one PMI. */
		unsigned due = trial->omitted & STEP_RELOAD ? 1 : trial->interrupts + 1;

		if (counter_wrapped(counter, counter_read(counter)) &&
		    !((trial->omitted & STEP_EOI) && delivery_is_held()))
			trial_await(trial, due);
	}
	counters_stop();
}

void trial_close(void)
{
	counters_stop();
	delivery_settle();
	delivery_close();
	counters_reset();
}
