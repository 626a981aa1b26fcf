#include "tools/emulator/init/host.h"

#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define PAGE	    (4 * KIB)
#define HEADER_SIZE offsetof(struct message, data)

static int64_t hypercall(enum hypercall call, enum stream stream, const void *buffer, size_t size)
{
	int64_t result = call;

	__asm__ volatile("cpuid" : "+a"(result) : "c"(stream), "S"(buffer), "D"(size) : "memory");
	return result;
}

static bool transfer(enum hypercall call, enum stream stream, char *at, size_t size)
{
	for (char *end = at + size; at < end;) {
		/* The hypercall stops at a page that is not mapped, so fault each page in first. */
		for (volatile char *page = at; page < end; page += PAGE - (uintptr_t)page % PAGE) {
			char first = *page;

			if (call == HYPERCALL_READ)
				*page = first;
		}

		int64_t moved = hypercall(call, stream, at, end - at);

		if (moved < 0)
			return false;
		at += moved;
	}
	return true;
}

bool host_write(enum stream stream, const void *from, size_t size)
{
	return transfer(HYPERCALL_WRITE, stream, (char *)from, size);
}

void ask(enum question question, struct message *message, size_t size)
{
	static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;

	message->question = question;
	message->size = size;
	pthread_mutex_lock(&turn);
	if (!host_write(STREAM_QUESTIONS, message, HEADER_SIZE + size) ||
	    !transfer(HYPERCALL_READ, STREAM_QUESTIONS, (char *)message, HEADER_SIZE) ||
	    message->size >= sizeof(message->data) ||
	    !transfer(HYPERCALL_READ, STREAM_QUESTIONS, message->data, message->size))
		power_off();
	pthread_mutex_unlock(&turn);
	message->data[message->size] = '\0';
}

void report(const char *pattern, ...)
{
	struct message record;
	va_list arguments;

	va_start(arguments, pattern);
	vsnprintf(record.data, sizeof(record.data), pattern, arguments);
	va_end(arguments);
	ask(QUESTION_REPORT, &record, strlen(record.data));
}

void begin_users_command(void)
{
	hypercall(HYPERCALL_USERS_COMMAND, 0, NULL, 0);
}

void strike_stalled_cycles(const void *physical, size_t size)
{
	hypercall(HYPERCALL_STRIKE_STALLS, 0, physical, size);
}

void save_machine(void)
{
	hypercall(HYPERCALL_SAVE, 0, NULL, 0);
}

void power_off(void)
{
	for (;;)
		hypercall(HYPERCALL_POWER_OFF, STREAM_QUESTIONS, NULL, 0);
}

void give_up(const char *action, const char *name)
{
	report("failed cannot %s %s: %s", action, name, strerror(errno));
	power_off();
}
