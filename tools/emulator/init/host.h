/* Questions to the host, which tools/pmuprobe/emulation/linux/service.py answers. */
#pragma once

#include "lib/types.h"
#include "tools/emulator/init/hypercall.h"

enum question {
	QUESTION_JOB,	 /* The answer is the job's next record, or empty after the last. */
	QUESTION_REPORT, /* The question is a record of the results, and the answer is empty. */
	QUESTION_INPUT,	 /* The question says how many bytes were used; the answer has the next. */
	QUESTION_TIME_IS_UP, /* The answer is empty for no. */
	QUESTION_FUSE_FILES, /* This and the next two carry a request of FUSE, and its reply. */
	QUESTION_FUSE_OUTPUT,
	QUESTION_FUSE_ERRORS,
};

/*
 * A message holds a question, and then its answer. It fits FUSE's largest, and the longest
 * argument.
 */
struct message {
	uint32_t question, size;
	char data[132 * KIB];
};

/* Any thread may ask. A NUL follows the answer. */
void ask(enum question question, struct message *message, size_t size);
/* Returns false if nobody reads the stream any more. */
bool host_write(enum stream stream, const void *from, size_t size);

/* Sends one record of the results (tools/pmuprobe/emulation/linux/results.py). */
void report(const char *pattern, ...) PRINTF_LIKE(1, 2);
/*
 * From now on the emulator simulates caches for samples too, and reports the events that are used.
 */
void begin_users_command(void);
/* Strikes stalled cycles from Linux's tables of generic events in this range of its memory. */
void strike_stalled_cycles(const void *physical, size_t size);
/* Later emulations may start from here, so the host must not have been asked anything yet. */
void save_machine(void);
NORETURN void power_off(void);
/* Reports what could not be done to `name`, with errno's reason, and powers off. */
NORETURN void give_up(const char *action, const char *name);
