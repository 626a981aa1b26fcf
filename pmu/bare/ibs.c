#include "pmu/bare/ibs.h"

#include "arch/x86/apic.h"
#include "arch/x86/time.h"
#include "arch/x86/user.h"

#define MAX_CHUNK_ITERATIONS 10000
/*
 * This is generous: an iteration is at least one op, one fetch and one cycle, and most tagged ops
 * retire.
 */
#define MAX_PERIODS_WITHOUT_SAMPLE 32

static const struct {
	const char *name;
	uint32_t control;
	uint64_t enable, valid, max_count;
} units[IBS_UNITS] = {
	[IBS_FETCH] = {"fetch", IBS_FETCH_CTL, IBS_FETCH_EN, IBS_FETCH_VAL, IBS_MAX_CNT},
	[IBS_OP] = {"op", IBS_OP_CTL, IBS_OP_EN, IBS_OP_VAL, IBS_MAX_CNT | IBS_OP_MAX_CNT_EXT},
};

static PER_CPU(struct ibs_lvt, lvt);
static PER_CPU(bool, is_open);
static PER_CPU(unsigned, started_units);

struct ibs_lvt *this_ibs_lvt(void)
{
	return this_cpu(lvt);
}

const char *ibs_unit_name(enum ibs_unit unit)
{
	return units[unit].name;
}

static void write_lvt(uint32_t entry)
{
	if (!this_ibs_lvt()->problem)
		apic_try_write(APIC_EXT_LVT(this_ibs_lvt()->offset), entry);
}

static uint64_t armed_control(const struct ibs_stream *stream, enum ibs_unit unit)
{
	uint64_t count = (stream->period / IBS_PERIOD_STEP & IBS_MAX_CNT) |
			 (stream->period & IBS_OP_MAX_CNT_EXT);

	return (count & units[unit].max_count) | stream->flags | units[unit].enable;
}

static void rearm(const struct ibs_stream *stream, enum ibs_unit unit, uint64_t control)
{
	uint64_t armed = armed_control(stream, unit);

	/* Families 16h to 18h load the fetch count only as the enable bit rises. */
	if (unit == IBS_FETCH && !stream->rearm_in_one_write)
		pmu_write(IBS_FETCH_CTL, 0);
	/* The hardware has put the next period's random start in the count. */
	if (unit == IBS_OP && stream->flags & IBS_OP_CNT_CTL)
		armed |= control & IBS_OP_CUR_CNT_RAND;
	pmu_write(units[unit].control, armed);
}

static bool serve(struct ibs_session *session, enum ibs_unit unit)
{
	struct ibs_stream *stream = &session->streams[unit];
	uint64_t control = stream->running ? pmu_read(units[unit].control) : 0;

	if (!(control & units[unit].valid))
		return false;
	stream->samples++;
	if (stream->on_sample)
		stream->on_sample(session, unit);
	/* A unit whose valid bit stays set counts no further. */
	if (stream->stopping || stream->samples >= stream->wanted)
		stream->running = false;
	else
		rearm(stream, unit, control);
	return true;
}

static unsigned serve_both(void *session)
{
	unsigned served = serve(session, IBS_FETCH);

	return served + serve(session, IBS_OP);
}

static void mask_lvt(void)
{
	write_lvt(LVT_PARKED);
}

void ibs_open(struct ibs_session *session)
{
	if (!session->nmis.empty_cap)
		session->nmis.empty_cap = IBS_MAX_EMPTY_NMIS;
	session->nmis.silence = mask_lvt;
	*this_cpu(is_open) = true;
	nmi_keep_account(&session->nmis);
	nmi_listen(serve_both, session);
	if (session->core)
		trial_open(session->core);
	write_lvt(LVT_NMI);
}

void ibs_start(struct ibs_session *session, enum ibs_unit unit)
{
	/* Another source's NMI would take a stale valid bit for a sample. */
	pmu_write(units[unit].control, 0);
	*this_cpu(started_units) |= BIT(unit);
	session->streams[unit].running = true;
	pmu_write(units[unit].control, armed_control(&session->streams[unit], unit));
}

unsigned ibs_stop_writes(enum ibs_unit unit)
{
	return unit == IBS_OP && erratum(ERRATUM_IBS_STOP) ? 2 : 1;
}

/*
 * Only erratum 420 justifies enabling a unit with a period of 0. No manual allows that on other
 * cores, and Linux never does it there.
 */
static void disable(enum ibs_unit unit)
{
	if (ibs_stop_writes(unit) == 2 && *this_cpu(started_units) & BIT(unit))
		pmu_write(IBS_OP_CTL, IBS_OP_EN);
	pmu_write(units[unit].control, 0);
	*this_cpu(started_units) &= ~BIT(unit);
}

/* A sample that comes before the writes is still a sample, but must not re-arm the unit. */
static void stop(struct ibs_session *session, enum ibs_unit unit, bool carefully)
{
	struct ibs_stream *stream = &session->streams[unit];

	stream->stopping = true;
	if (carefully)
		disable(unit);
	else
		pmu_write(units[unit].control, armed_control(stream, unit) & ~units[unit].enable);
	*this_cpu(started_units) &= ~BIT(unit);
	session->stop_writes += carefully ? ibs_stop_writes(unit) : 1;
	stream->running = false;
	stream->stopping = false;
}

void ibs_stop(struct ibs_session *session, enum ibs_unit unit)
{
	stop(session, unit, true);
}

void ibs_stop_carelessly(struct ibs_session *session, enum ibs_unit unit)
{
	stop(session, unit, false);
}

void ibs_close(struct ibs_session *session)
{
	for_each_bit(unit, *this_cpu(started_units))
		ibs_stop(session, unit);
	trial_close();
	ibs_quiesce();
}

void ibs_quiesce(void)
{
	if (!*this_cpu(is_open))
		return;
	mask_lvt();
	for_each_bit(unit, *this_cpu(started_units))
		disable(unit);
	nmi_close();
	*this_cpu(is_open) = false;
}

bool ibs_sample_is_valid(enum ibs_unit unit)
{
	return pmu_read(units[unit].control) & units[unit].valid;
}

bool ibs_await_due(struct ibs_session *session, enum ibs_unit unit)
{
	struct ibs_stream *stream = &session->streams[unit];
	unsigned samples = stream->samples;
	uint64_t deadline = deadline_in_us(PMI_PATIENCE_US);

	if (!stream->running || !ibs_sample_is_valid(unit))
		return true;
	while (stream->samples == samples && !deadline_passed(deadline))
		cpu_pause();
	stream->stalled |= stream->samples == samples;
	return stream->samples != samples;
}

void ibs_work(uint64_t iterations)
{
	user_call(work_mixed, iterations, (uintptr_t)this_pmu()->mixed_buffer);
}

void ibs_work_on(const struct ibs_session *session, uint64_t iterations)
{
	user_call(session->work ? session->work : work_mixed, iterations,
		  (uintptr_t)this_pmu()->mixed_buffer);
}

void ibs_collect(struct ibs_session *session, enum ibs_unit unit)
{
	const struct ibs_stream *stream = &session->streams[unit];
	uint64_t fruitless = 0;

	while (stream->running && fruitless < MAX_PERIODS_WITHOUT_SAMPLE * stream->period) {
		uint64_t iterations = MIN(stream->period, MAX_CHUNK_ITERATIONS);
		unsigned samples = stream->samples;

		ibs_work_on(session, iterations);
		if (stream->samples == samples && !ibs_await_due(session, unit))
			return;
		fruitless = stream->samples == samples ? fruitless + iterations : 0;
	}
}

void ibs_perform(struct ibs_session *session, enum ibs_unit unit)
{
	ibs_open(session);
	ibs_start(session, unit);
	ibs_collect(session, unit);
	ibs_close(session);
}

unsigned ibs_unknown_nmis(const struct ibs_session *session)
{
	unsigned excuses = session->stop_writes + session->nmis.shared;

	return session->nmis.empty > excuses ? session->nmis.empty - excuses : 0;
}
