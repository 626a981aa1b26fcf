/*
 * Wait loops. A CPU that comes to the same PAUSE by laps of the same length is waiting, and the
 * laps that would change nothing are skipped.
 */
#pragma once

#include "tools/emulator/model/counters.h"
#include "tools/emulator/x86/decode.h"

struct vcpu;

struct spin {
	uint64_t rip, rsp;
	uint64_t laps, began;
	struct work lap, since_pause;
	bool reads_clock;
	bool counts_laps; /* The loop or the PMU may count the laps, so none may be left out. */
	uint32_t gprs[GPR_COUNT], steps[GPR_COUNT]; /* These are from the end of the latest lap. */
	bool watches_tsc;
	bool saw_progress;     /* Another CPU has worked since this one last looked. */
	uint64_t free_running; /* This many instructions may still run with no exit at PAUSE. */
};

static inline void spin_note_work(struct spin *spin, const struct work *work)
{
	for (unsigned kind = 0; kind < WORK_KINDS; kind++)
		spin->since_pause.of[kind] += work->of[kind];
}

static inline void spin_note_clock_read(struct spin *spin)
{
	spin->reads_clock = true;
	spin->watches_tsc = false;
}

/* This may leave the CPU in VCPU_SPINS. */
void emulate_pause(struct vcpu *cpu);
/* Skips the laps up to the CPU's `due`. */
void spin_resume(struct vcpu *cpu);
