/*
 * How a program in an emulated Linux reaches the host: CPUID, which needs no privilege, with the
 * call in EAX, a stream in ECX, a buffer in RSI and its size in RDI. A call moves the whole buffer,
 * however long the host takes, so that no delay there shows here. It stops short only at a page
 * that is not mapped. RAX brings the number of bytes, or -1 if the stream has failed.
 */
#pragma once

enum hypercall {
	HYPERCALL_READ = 0x4d504d00,
	HYPERCALL_WRITE,
	HYPERCALL_USERS_COMMAND,
	HYPERCALL_STRIKE_STALLS, /* The buffer is a physical range of the kernel's image. */
	HYPERCALL_SAVE,
	HYPERCALL_POWER_OFF,
};

enum stream {
	STREAM_QUESTIONS, /* The host's answers come back on this stream too. */
	STREAM_OUTPUT,
	STREAM_ERRORS,
};
