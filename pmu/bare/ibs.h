/*
 * AMD's instruction-based sampling on the running CPU. The writes are in the order of Linux's
 * driver.
 */
#pragma once

#include "pmu/bare/ibs_lvt.h"
#include "pmu/bare/nmi.h"
#include "pmu/bare/trial.h"
#include "pmu/ibs_registers.h"

/* After this many NMIs that found no source, the handler masks the LVT entry. */
#define IBS_MAX_EMPTY_NMIS 2000

enum ibs_unit {
	IBS_FETCH,
	IBS_OP,
	IBS_UNITS,
};

/* Returns this CPU's LVT entry for IBS, which the probe fills in. */
struct ibs_lvt *this_ibs_lvt(void);

struct ibs_session;

struct ibs_stream {
	uint64_t period; /* A multiple of IBS_PERIOD_STEP. `on_sample` may change it. */
	uint64_t flags;	 /* Control bits, such as IBS_OP_CNT_CTL or IBS_FETCH_RAND_EN. */
	unsigned wanted; /* The handler does not re-arm the unit after this many samples. */
	bool rearm_in_one_write;
	/* Runs in the handler while the data registers hold the sample. */
	void (*on_sample)(struct ibs_session *session, enum ibs_unit unit);

	volatile bool running, stopping;
	volatile unsigned samples;
	bool stalled; /* A sample was valid, but no NMI came for it. */
};

struct ibs_session {
	struct ibs_stream streams[IBS_UNITS];
	struct trial *core; /* The core counters that share the NMI, or NULL. */
	void *context;
	workload_function work;	 /* NULL stands for work_mixed(). */
	struct nmi_account nmis; /* An `empty_cap` of 0 stands for IBS_MAX_EMPTY_NMIS. */
	unsigned stop_writes;
};

const char *ibs_unit_name(enum ibs_unit unit);

/* Sets the NMI handler and unmasks the LVT entries. The session must live until ibs_close(). */
void ibs_open(struct ibs_session *session);
void ibs_start(struct ibs_session *session, enum ibs_unit unit);

/* Stopping a unit takes one write, or two with erratum 420. Each write may bring one NMI. */
unsigned ibs_stop_writes(enum ibs_unit unit);
void ibs_stop(struct ibs_session *session, enum ibs_unit unit);
/* Stops the unit with one write, which clears only the enable bit. */
void ibs_stop_carelessly(struct ibs_session *session, enum ibs_unit unit);

/* Stops what runs, lets late NMIs arrive, and masks the LVT entries. */
void ibs_close(struct ibs_session *session);

bool ibs_sample_is_valid(enum ibs_unit unit);

/* If a sample is valid, waits for its NMI. Returns false and sets `stalled` if no NMI comes. */
bool ibs_await_due(struct ibs_session *session, enum ibs_unit unit);

/* Runs work_mixed() in ring 3 on the CPU's mixed_buffer. */
void ibs_work(uint64_t iterations);
/* Like ibs_work(), but runs the session's work. */
void ibs_work_on(const struct ibs_session *session, uint64_t iterations);

/* Works until the started stream has the samples it wants, stalls, or gives none for too long. */
void ibs_collect(struct ibs_session *session, enum ibs_unit unit);

/* Calls ibs_open(), ibs_start(), ibs_collect() and ibs_close(). */
void ibs_perform(struct ibs_session *session, enum ibs_unit unit);

/*
 * Counts the empty NMIs that nothing excuses. Each stopping write excuses one, and so does each
 * source that was served during another's NMI.
 */
unsigned ibs_unknown_nmis(const struct ibs_session *session);

/* Stops both units and masks their entry if a session was left open. */
void ibs_quiesce(void);
